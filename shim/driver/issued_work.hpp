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
    count_.fetch_add(1);
    while (held_.load()) std::this_thread::yield();
  }
  void end(CUstream stream) noexcept {
    count_.fetch_add(1, std::memory_order_relaxed);
    note_stream(stream);
  }
  // Moves with every such call, and is never 0.
  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }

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

  // Only the housekeeping thread calls the next three.
  void tick(std::chrono::milliseconds now) noexcept {
    // Longer than the gaps in a program that is at work, and short beside the default decay.
    constexpr std::chrono::seconds long_pause{1};
    if (const std::uint64_t now_count = count(); now_count != count_at_tick_) {
      count_at_tick_ = now_count;
      last_work_ = now;
    }
    long_paused_ = now - last_work_ >= long_pause;
  }
  [[nodiscard]] bool dormant() const { return long_paused_ && count_.load() == count_at_tick_; }

  // For a driver call that holds up launches while it waits for the GPU. A kernel that slipped in
  // ahead of it could wait for ever for the next one, so new work waits here instead.
  template <typename Call>
  bool if_dormant(const Call& call) {
    held_.store(true);
    const bool result = dormant() && call();
    held_.store(false);
    return result;
  }
  // A forked child has no housekeeping thread to let its calls go on.
  void after_fork() noexcept { held_.store(false); }

 private:
  alignas(64) std::atomic<std::uint64_t> count_{1};
  std::atomic<bool> held_{false};
  alignas(64) std::atomic<std::uint64_t> legacy_count_{0};
  alignas(64) std::atomic<bool> any_blocking_{false};
  std::uint64_t count_at_tick_ = 0;
  std::chrono::milliseconds last_work_{};
  bool long_paused_ = false;
};

[[gnu::visibility("hidden")]] inline constinit IssuedWork issued_work;

}  // namespace cudapool
