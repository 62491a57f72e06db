// Work that the library does for its own report, on whichever thread happens to be there.
#pragma once

#include <exception>

#include "shim/platform/kept_errno.hpp"
#include "shim/platform/own_stack.hpp"

namespace cudapool {

inline bool& on_errand() noexcept {
  static constinit thread_local bool busy = false;
  return busy;
}

// The program must not notice it. So it has its own stack, keeps errno, is dropped if the host is
// out of memory, and is skipped when it would re-enter itself, as through a malloc that allocates
// pinned memory.
template <typename Work>
void run_errand(const Work& work) noexcept {
  if (on_errand()) return;
  const KeptErrno kept;
  on_errand() = true;
  on_own_stack([&] {
    try {
      work();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  });
  on_errand() = false;
}

}  // namespace cudapool
