// A file that one process of a run owns, and replaces whole.
#pragma once

#include <string>
#include <string_view>

#include "shim/platform/start.hpp"

namespace cudapool {

// A file from an earlier run is replaced. If another process holds the path, or wrote it during
// this run, out.json becomes out.<pid>.json. A pipe or a device is never replaced, only added to.
class OutputFile {
 public:
  // `pattern` came from the environment variable `variable`. Touches no file yet.
  OutputFile(std::string_view pattern, std::string_view variable);

  // A reader sees the old text or the new, never a part. The file keeps its permissions.
  // Throws std::system_error.
  void replace(std::string_view text);

  [[nodiscard]] bool is_stream() const { return is_stream_; }
  // Of the file as last replaced, open for reading and writing. -1 if the program has closed it.
  [[nodiscard]] int descriptor() const { return held_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  void append_to_stream(std::string_view text) const;
  void claim_a_path(const std::string& draft, int file);
  [[nodiscard]] bool claim(const std::string& path, const std::string& draft, int file) const;

  std::string path_;
  std::string draft_suffix_;
  WallTime run_start_;
  bool is_stream_ = false;
  bool claimed_ = false;
  Descriptor held_;  // its lock tells other processes that the path is in use
};

}  // namespace cudapool
