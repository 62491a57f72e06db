// How much a pool keeps with CUDAPOOL_CACHE=auto, and for how long.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "allocator/base/bytes.hpp"

namespace cudapool {

// Idle pinned memory can't be swapped, and the RAM is shared with everything else.
constexpr Bytes automatic_pinned_cache(Bytes host_bytes) { return host_bytes / 16; }

// A little early, so that the memory is back by the promised time, however the ticks fall.
constexpr std::chrono::milliseconds idle_time_before_return(std::chrono::milliseconds decay) {
  return decay * 7 / 8;
}

// Learns from one pool's misses. Threads may lose each other's lessons, which only delays them.
// "Needed" bytes are those of the chunks that are in use at once, outside the reserve.
class CacheSize {
 public:
  // Enough beyond the most that was needed to find a fit for changing sizes.
  [[nodiscard]] Bytes worth_keeping(Bytes peak_live) const noexcept {
    // Too little to matter on any card, and it lets a small program keep all that it uses.
    constexpr Bytes least_slack = 32_MiB;
    const Bytes needed = std::max(most_needed_.load(relaxed), peak_live);
    // With less, the recorded PyTorch jobs miss on more than one allocation in twenty.
    const Bytes slack = std::max(needed * 2 / 5, least_slack);
    return needed + slack + regrowth_slack_.load(relaxed) + stream_slack();
  }

  void note_return() noexcept { has_returned_.store(true, relaxed); }
  [[nodiscard]] bool has_returned() const noexcept { return has_returned_.load(relaxed); }

  // For each new chunk. True if the pool would not have needed it, had it given nothing back.
  bool note_growth(Bytes needed) noexcept;
  // For each such chunk. True if it is time for `learn_from_regrowth`.
  bool count_regrowth() noexcept;
  // `allocations` is the pool's count so far.
  void learn_from_regrowth(Bytes chunk, std::uint64_t allocations, Bytes capacity) noexcept;

  // For each new chunk. Whether it is to go back as soon as it is idle.
  bool goes_straight_back(Bytes chunk, Bytes card_total) noexcept;

  // What is kept so that busy streams need not share blocks.
  [[nodiscard]] Bytes stream_slack() const noexcept { return stream_slack_.load(relaxed); }
  void add_stream_slack(Bytes bytes) noexcept;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  std::atomic<Bytes> most_needed_{0};
  std::atomic<Bytes> regrowth_slack_{0};
  std::atomic<Bytes> stream_slack_{0};
  std::atomic<Bytes> last_huge_chunk_{0};
  std::atomic<unsigned> regrowths_{0};
  std::atomic<std::uint64_t> allocations_at_step_{0};
  std::atomic<bool> has_returned_{false};
};

}  // namespace cudapool
