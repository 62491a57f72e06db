// What the waits in frees cost the program. After such a wait the GPU is idle until the host gives
// it new work: a gap. With a fence it would have spent that gap on what was waited for.
#pragma once

#include "report/diagnosis/saving.hpp"
#include "shim/driver/cuda.hpp"
#include "shim/platform/stopwatch.hpp"

namespace cudapool {

class FreeWaits {
 public:
  // For each call that puts work in a stream. The handle is explicit.
  void note_stream(CUstream handle) noexcept {
    const void* stream = handle == CU_STREAM_PER_THREAD ? own_thread() : handle;
    if (stream_.load(relaxed) == stream) return;
    if (stream_.exchange(stream, relaxed) == nullptr) return;
    crowded_until_.store(waits_.load(relaxed) + crowded_waits_after_a_change, relaxed);
  }

  // The host has given the GPU work, or is about to wait for it anyway.
  void end_gap() noexcept {
    if (gap_start_.load(relaxed) == 0) return;
    const std::int64_t start = gap_start_.exchange(0, relaxed);
    if (start != 0) usable_.add(std::min(now() - start, last_wait_.load(relaxed)));
  }

  // Runs a wait that has work to wait for.
  template <typename Wait>
  CUresult time(bool could_fence, const Wait& wait) noexcept {
    const std::int64_t start = now();
    const CUresult result = wait();
    const std::int64_t end = now();
    const void* last_thread = thread_.exchange(own_thread(), relaxed);
    if (last_thread != nullptr && last_thread != own_thread()) handovers_.fetch_add(1, relaxed);
    if (waits_.fetch_add(1, relaxed) < crowded_until_.load(relaxed)) {
      crowded_.fetch_add(1, relaxed);
    } else if (could_fence) {
      last_wait_.store(end - start, relaxed);
      gap_start_.store(end, relaxed);
    }
    return result;
  }

  [[nodiscard]] Waits sum() const {
    return {waits_.load(relaxed), crowded_.load(relaxed), handovers_.load(relaxed),
            usable_.seconds()};
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  // Streams that take turns within so few frees would have run side by side.
  static constexpr std::uint64_t crowded_waits_after_a_change = 8;

  static std::int64_t now() noexcept { return nanoseconds_on(CLOCK_MONOTONIC); }
  static const void* own_thread() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local char place = 0;
    return &place;
  }

  alignas(64) std::atomic<const void*> stream_{nullptr};
  std::atomic<std::int64_t> gap_start_{0};  // 0 outside a gap
  std::atomic<std::uint64_t> crowded_until_{0};
  std::atomic<std::int64_t> last_wait_{0};
  std::atomic<const void*> thread_{nullptr};
  std::atomic<std::uint64_t> waits_{0};
  std::atomic<std::uint64_t> crowded_{0};
  std::atomic<std::uint64_t> handovers_{0};
  TimeSum usable_;
};

[[gnu::visibility("hidden")]] inline constinit FreeWaits free_waits;

}  // namespace cudapool
