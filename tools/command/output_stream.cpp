#include "tools/command/output_stream.hpp"

#include <cstring>
#include <filesystem>

#include "tools/command/subcommand.hpp"

namespace cudapool {

OutputStream::OutputStream(std::string path, const std::vector<std::string>& inputs)
    : path_{std::move(path)} {
  std::error_code missing;
  for (const std::string& input : inputs) {
    if (std::filesystem::equivalent(path_, input, missing))
      throw UsageError(path_ + " is an input, and would be overwritten");
  }
  file_.open(path_, std::ios::binary);
  if (!file_) fail();
}

OutputStream::~OutputStream() {
  std::error_code ignored;
  if (!committed_ && is_regular_file(std::filesystem::symlink_status(path_, ignored)))
    std::filesystem::remove(path_, ignored);
}

void OutputStream::commit() {
  file_.close();
  if (!file_) fail();
  committed_ = true;
}

void OutputStream::fail() const { throw std::runtime_error(path_ + ": " + std::strerror(errno)); }

}  // namespace cudapool
