// A file that the command writes for the user.
#pragma once

#include <fstream>
#include <string>
#include <vector>

namespace cudapool {

// A file that is not committed is removed, so that a failure leaves nothing half written.
class OutputStream {
 public:
  // Throws UsageError if `path` is one of the `inputs`, and otherwise names it and the cause.
  OutputStream(std::string path, const std::vector<std::string>& inputs);
  OutputStream(const OutputStream&) = delete;
  OutputStream& operator=(const OutputStream&) = delete;
  ~OutputStream();

  std::ostream& stream() { return file_; }
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::ofstream file_;
  bool committed_ = false;
};

}  // namespace cudapool
