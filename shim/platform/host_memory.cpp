#include "shim/platform/host_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace cudapool {
namespace {

std::string start_of_file(const std::string& path) {
  std::array<char, 4096> buffer{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t length = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

// A limit on any group above the process's own binds it too. `marker` precedes the group's path.
Bytes group_limit(const std::string& groups, const std::string& marker, const std::string& root,
                  const std::string& file, Bytes least) {
  const std::size_t found = groups.find(marker);
  if (found == std::string::npos) return least;
  const std::size_t start = found + marker.size();
  for (std::string folder = root + groups.substr(start, groups.find('\n', start) - start);
       folder.size() >= root.size(); folder.resize(folder.rfind('/'))) {
    const std::string text = start_of_file(folder + file);
    Bytes limit = least;
    std::from_chars(text.data(), text.data() + text.size(), limit);
    least = std::min(least, limit);
  }
  return least;
}

}  // namespace

Bytes usable_host_bytes() {
  const auto ram = static_cast<Bytes>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::string groups = "\n" + start_of_file("/proc/self/cgroup");
  const Bytes unified = group_limit(groups, "\n0::", "/sys/fs/cgroup", "/memory.max", ram);
  return group_limit(groups, ":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes",
                     unified);
}

}  // namespace cudapool
