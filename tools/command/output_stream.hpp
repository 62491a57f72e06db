// A file that the command writes for the user.
#pragma once

#include <fstream>
#include <string>

namespace cudapool {

// Until it is committed, an earlier file stays as it was and nothing is left half written.
// What it throws names the path and the cause.
class OutputStream {
 public:
  explicit OutputStream(std::string path);
  OutputStream(const OutputStream&) = delete;
  OutputStream& operator=(const OutputStream&) = delete;
  ~OutputStream();

  std::ostream& stream() { return file_; }
  void commit();

 private:
  void begin_draft();
  [[noreturn]] void fail() const;

  std::string path_;
  std::string target_;  // where its links lead
  std::string draft_;   // empty if the target is written in place
  std::ofstream file_;
};

}  // namespace cudapool
