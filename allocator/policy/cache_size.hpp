// How much a pool keeps with CUDAPOOL_CACHE=auto, and for how long.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "allocator/base/bytes.hpp"

namespace cudapool {

// Idle pinned memory can't be swapped, and the RAM is shared with everything else.
constexpr Bytes automatic_pinned_cache(Bytes host_bytes) { return host_bytes / 16; }

// Less idle memory than this is of no concern to anyone else.
inline constexpr Bytes least_large_release = 64_MiB + 1;

// A little early, so that the memory is back by the promised time, however the ticks fall.
constexpr std::chrono::milliseconds idle_time_before_return(std::chrono::milliseconds decay) {
  return decay * 7 / 8;
}

// Learns from one pool's misses. Threads may lose each other's lessons, which only delays them.
// "Held" bytes are all that it has outside the reserve; "needed" ones are in use at once.
class CacheSize {
 public:
  explicit CacheSize(bool of_pages = false) : of_pages_{of_pages} {}

  [[nodiscard]] Bytes worth_keeping(Bytes peak_live) const noexcept {
    return with_room_to_fit(most_needed(peak_live)) + regrowth_slack_.load(relaxed) +
           stream_slack();
  }

  void note_return(Bytes bytes) noexcept;
  [[nodiscard]] bool has_returned() const noexcept { return has_returned_.load(relaxed); }

  void note_need(Bytes needed) noexcept;
  // For each growth. True if the pool would not have needed it, had it given nothing back.
  bool note_growth(Bytes bytes, Bytes needed, Bytes held) noexcept;
  // For each such growth. True if it is time for `learn_from_regrowth`.
  bool count_regrowth() noexcept;
  // `allocations` is the pool's count so far.
  void learn_from_regrowth(Bytes chunk, std::uint64_t allocations, Bytes capacity) noexcept;

  // A program outside cudapool can't ask for memory back. So when this much is idle, all of it
  // goes, and what is freed goes on doing so until the pool next grows. Memory that can't go back
  // later without a stall has a `card_total` of 0, so that it goes in the free.
  [[nodiscard]] Bytes large_release(Bytes card_total) const noexcept;
  [[nodiscard]] bool is_releasing() const noexcept { return is_releasing_.load(relaxed); }
  void begin_release() noexcept { is_releasing_.store(true, relaxed); }

  // What is kept so that busy streams need not share blocks.
  [[nodiscard]] Bytes stream_slack() const noexcept { return stream_slack_.load(relaxed); }
  void add_stream_slack(Bytes bytes) noexcept;

  // At each tick. What the pool has not held for a long while is no longer thought worth keeping.
  // True if such a while has just ended.
  bool unlearn(std::chrono::milliseconds now, Bytes held, Bytes peak_live) noexcept;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  // Changing sizes find a fit only among more memory than is in use at once.
  static Bytes room_for_any_fit(Bytes needed) noexcept { return needed * 2 / 5; }
  // Pages can move to where they are needed, so they get more room only if they keep moving.
  static Bytes room_for_pages(Bytes needed) noexcept { return needed / 16; }
  [[nodiscard]] Bytes with_room_to_fit(Bytes needed) const noexcept {
    // Too little to matter on any card, and it lets a small program keep all that it uses.
    constexpr Bytes least_slack = 32_MiB;
    return needed +
           std::max(of_pages_ ? room_for_pages(needed) : room_for_any_fit(needed), least_slack);
  }
  [[nodiscard]] Bytes most_needed(Bytes peak_live) const noexcept {
    const bool is_recent = peak_live > old_peak_.load(relaxed);
    return std::max(most_needed_.load(relaxed), is_recent ? peak_live : 0);
  }

  const bool of_pages_;
  std::atomic<Bytes> most_needed_{0};
  std::atomic<Bytes> regrowth_slack_{0};
  std::atomic<Bytes> stream_slack_{0};
  std::atomic<bool> is_releasing_{false};
  std::atomic<Bytes> released_{0};     // by large releases, and not yet taken again
  std::atomic<Bytes> taken_again_{0};  // of that
  std::atomic<unsigned> regrowths_{0};
  std::atomic<std::uint64_t> allocations_at_step_{0};
  std::atomic<bool> has_returned_{false};
  std::atomic<std::int64_t> period_{0};
  std::atomic<Bytes> most_held_in_period_{0};
  std::atomic<Bytes> old_peak_{0};  // of live bytes, when the period began
};

}  // namespace cudapool
