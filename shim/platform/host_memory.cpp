#include "shim/platform/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>

#include "shim/platform/descriptor.hpp"

namespace cudapool {
namespace {

std::string start_of_file(const std::string& path) {
  constexpr std::size_t most_bytes = 4096;
  return read_start_of(path, most_bytes);
}

// From a line such as "VmRSS:  12 kB".
Bytes size_in(const std::string& path, const std::string& label, Bytes if_missing) {
  const std::string text = start_of_file(path);
  const std::size_t found = text.find(label);
  return found != std::string::npos
             ? std::strtoull(&text[found + label.size()], nullptr, 10) * 1_KiB
             : if_missing;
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

Bytes host_bytes_to_be_had(Bytes most) noexcept try {
  return std::min(size_in("/proc/meminfo", "MemAvailable:", most),
                  minus_or_zero(most, size_in("/proc/self/status", "VmRSS:", 0)));
} catch (const std::bad_alloc&) {
  return 0;
}

bool is_in_ram(Address address) noexcept {
  void* page = reinterpret_cast<void*>(round_down(raw(address), getpagesize()));
  unsigned char state = 0;
  return mincore(page, 1, &state) == 0 && (state & 1U) != 0;
}

}  // namespace cudapool
