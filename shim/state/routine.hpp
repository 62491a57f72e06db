// Tells a program that makes and destroys a stream or an array for each frame from one that piles
// them up. The driver needs no more memory for the first, and its sites are known by now.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace cudapool {

class Routine {
 public:
  // Before one more is made, beside the `live` ones.
  bool includes_next(std::uint64_t live) noexcept {
    if (live >= most_live_.load(relaxed)) {
      most_live_.store(live + 1, relaxed);
      since_most_.store(0, relaxed);
    }
    since_most_.fetch_add(1, relaxed);
    return is_steady();
  }
  [[nodiscard]] bool is_steady() const noexcept { return since_most_.load(relaxed) > least_calls; }
  [[nodiscard]] std::uint64_t most_live() const noexcept {
    return std::max<std::uint64_t>(most_live_.load(relaxed), 1);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  // More than one frame of any program makes.
  static constexpr std::uint64_t least_calls = 256;

  std::atomic<std::uint64_t> most_live_{0};
  std::atomic<std::uint64_t> since_most_{0};
};

}  // namespace cudapool
