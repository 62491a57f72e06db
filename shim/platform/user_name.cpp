#include "shim/platform/user_name.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "allocator/base/bytes.hpp"

namespace cudapool {

std::string own_user_name() {
  static constinit std::array<char, 16_KiB> room{};
  static constinit std::atomic<bool> asked{false};
  static constinit std::atomic<const char*> name{nullptr};
  if (!asked.exchange(true)) {
    passwd entry{};
    passwd* found = nullptr;
    getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
    if (found != nullptr) name.store(found->pw_name);
  }
  const char* known = name.load();
  return known != nullptr ? known : std::to_string(geteuid());
}

}  // namespace cudapool
