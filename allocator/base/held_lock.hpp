// How many locks the calling thread holds or is about to take. A signal handler that calls exit
// learns from this whether it has interrupted the library where nothing else may run.
#pragma once

#include <atomic>

namespace cudapool {

class HeldLock {
 public:
  HeldLock() noexcept { taking(); }
  HeldLock(const HeldLock&) = delete;
  HeldLock& operator=(const HeldLock&) = delete;
  ~HeldLock() { released(); }

  static void taking() noexcept { add(1); }
  static void released() noexcept { add(-1); }
  [[nodiscard]] static bool any() noexcept { return count() != 0; }

 private:
  static int& count() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local int locks = 0;
    return locks;
  }
  static void add(int change) noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    count() += change;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
};

}  // namespace cudapool
