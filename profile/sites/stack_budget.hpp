// How much of the run's time may go into unwinding, with CUDAPOOL_STACKS=auto.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace cudapool {

// How likely a block is to be one that the user will ask about.
enum class Interest : std::uint8_t {
  ordinary,
  suspect,  // it raises the peak, or blocks of its size pile up untraced
  growth,   // the pool grew for it
};

// A purse for each interest, so that a hot loop can't spend what is kept for a leak.
// Any thread may call it. Times are in nanoseconds.
class StackBudget {
 public:
  // The purse that can pay for a stack now: the block's own, or a lower one.
  [[nodiscard]] std::optional<Interest> purse_for(Interest interest, std::int64_t now) const {
    for (int purse = static_cast<int>(interest); purse >= 0; --purse) {
      if (paid_until_[purse].load(std::memory_order_relaxed) - now < savings[purse] * share) {
        return static_cast<Interest>(purse);
      }
    }
    return std::nullopt;
  }

  void charge(Interest purse, std::int64_t now, std::int64_t cost) {
    auto& paid_until = paid_until_[static_cast<std::size_t>(purse)];
    const std::int64_t earning_time = std::min(cost, longest_cost) * share;
    std::int64_t seen = paid_until.load(std::memory_order_relaxed);
    while (!paid_until.compare_exchange_weak(seen, std::max(seen, now) + earning_time,
                                             std::memory_order_relaxed)) {
    }
  }

 private:
  // Each purse earns one part in this many of the time that passes, and can save this much.
  // Together they take 1% of a run, after a first 16 ms.
  static constexpr std::int64_t share = 300;
  static constexpr std::array<std::int64_t, 3> savings{2'000'000, 4'000'000, 10'000'000};
  // A stack that took longer was interrupted.
  static constexpr std::int64_t longest_cost = 200'000;

  std::array<std::atomic<std::int64_t>, 3> paid_until_{};
};

}  // namespace cudapool
