// What is known of the work that the program has given its GPUs. Work can precede the first
// allocation, so this needs no start.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "shim/driver/cuda.hpp"

namespace cudapool {

class IssuedWork {
 public:
  // These two bracket each call that puts work in a stream. The handle is explicit.
  void begin() noexcept {
    calls_.fetch_add(one_step + 1);
    while (pauses_.load() != 0) std::this_thread::yield();
  }
  void end(CUstream stream) noexcept {
    calls_.fetch_add(one_step - 1, std::memory_order_release);
    note_stream(stream);
  }
  // Moves with every such call, and is never 0.
  [[nodiscard]] std::uint64_t count() const {
    return calls_.load(std::memory_order_relaxed) / one_step;
  }

  // For work that can neither fault nor keep the GPU busy.
  void note_stream(CUstream stream) noexcept {
    if (stream == CU_STREAM_LEGACY) legacy_count_.fetch_add(1, std::memory_order_release);
    if (stream == CU_STREAM_PER_THREAD) note_blocking_stream();
  }
  [[nodiscard]] std::uint64_t legacy_count() const {
    return legacy_count_.load(std::memory_order_acquire);
  }
  void note_blocking_stream() noexcept {
    if (!any_blocking_stream()) any_blocking_.store(true, std::memory_order_relaxed);
  }
  // Whether the program has ever had a stream that is ordered against a legacy one.
  [[nodiscard]] bool any_blocking_stream() const {
    return any_blocking_.load(std::memory_order_relaxed);
  }

  // Only the housekeeping thread calls the next two.
  void tick(std::chrono::milliseconds now) noexcept {
    // Longer than the gaps in a program that is at work, and short beside the default decay.
    constexpr std::chrono::seconds long_pause{1};
    if (const std::uint64_t now_count = count(); now_count != count_at_tick_) {
      count_at_tick_ = now_count;
      last_work_ = now;
    }
    long_paused_ = now - last_work_ >= long_pause;
  }
  [[nodiscard]] bool dormant() const { return long_paused_ && count() == count_at_tick_; }

  // Keeps new work out while `call` runs, so a context that it finds idle stays idle. False, with
  // no call, if some thread is giving a GPU work just now.
  template <typename Call>
  bool while_paused(const Call& call) {
    pauses_.fetch_add(1);
    const bool result = calls_.load() % one_step == 0 && call();
    pauses_.fetch_sub(1);
    return result;
  }
  // A forked child lacks the threads that would let its calls go on.
  void after_fork() noexcept { pauses_.store(0); }

 private:
  // The bits of `calls_` below this count the calls that are under way.
  static constexpr std::uint64_t one_step = 1U << 16U;

  alignas(64) std::atomic<std::uint64_t> calls_{one_step};
  std::atomic<int> pauses_{0};
  alignas(64) std::atomic<std::uint64_t> legacy_count_{0};
  alignas(64) std::atomic<bool> any_blocking_{false};
  std::uint64_t count_at_tick_ = 0;
  std::chrono::milliseconds last_work_{};
  bool long_paused_ = false;
};

[[gnu::visibility("hidden")]] inline constinit IssuedWork issued_work;

}  // namespace cudapool
