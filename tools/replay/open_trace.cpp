#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "tools/replay/foreign/foreign.hpp"
#include "trace/own_reader.hpp"

namespace cudapool {

std::unique_ptr<TraceReader> open_trace(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw std::runtime_error(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) {
    throw std::runtime_error("a trace must be a regular file, since it is read more than once");
  }
  auto file = std::make_unique<std::filebuf>();
  if (file->open(path, std::ios::in | std::ios::binary) == nullptr) {
    throw std::runtime_error(std::strerror(errno));
  }
  std::array<char, 16> start{};
  const auto length = static_cast<std::size_t>(file->sgetn(start.data(), start.size()));
  file->pubseekpos(0);
  return is_own_trace({start.data(), length}) ? read_own_trace(std::move(file))
                                              : open_foreign_trace(std::move(file));
}

}  // namespace cudapool
