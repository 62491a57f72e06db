// Lets threads that wait for one context at once share the driver's call, which is many times
// slower when they all make it.
#pragma once

#include <atomic>

#include "allocator/base/spin_lock.hpp"
#include "shim/driver/cuda.hpp"

namespace cudapool {

class SharedWait {
 public:
  // Succeeds once some thread's `wait`, begun after this call, has. An error is the thread's own.
  template <typename Wait>
  CUresult join(const Wait& wait) noexcept {
    std::uint64_t turn = turn_.load();
    // A wait that is under way may have begun before this thread's last launch.
    const std::uint64_t needed = turn + 2 + turn % 2;
    for (int spin = 0; spin < most_spins; ++spin, turn = turn_.load()) {
      if (succeeded_.load() >= needed) return CUDA_SUCCESS;
      if (turn % 2 == 0 && turn_.compare_exchange_strong(turn, turn + 1)) {
        const CUresult result = wait();
        if (result == CUDA_SUCCESS) succeeded_.store(turn + 2, std::memory_order_release);
        turn_.store(turn + 2, std::memory_order_release);
        return result;
      }
      SpinLock::relax();
    }
    return wait();
  }

 private:
  // Some tens of microseconds. The next wait after a long one would cover work launched meanwhile,
  // which may itself wait for this thread.
  static constexpr int most_spins = 512;

  alignas(64) std::atomic<std::uint64_t> turn_{0};  // odd while a wait is under way
  std::atomic<std::uint64_t> succeeded_{0};         // the turn after the last good one
};

}  // namespace cudapool
