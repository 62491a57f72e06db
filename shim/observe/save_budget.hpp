// Which events of a trace are written to its file at once. A write costs as much as fifty
// allocations, so the events of a hot loop wait for the next that the budget pays for.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cudapool {

class SaveBudget {
 public:
  bool take(std::int64_t now_us) noexcept {
    if (now_us < spent_until_us_) return false;
    spent_until_us_ = std::max(spent_until_us_, now_us - most_saved_up * interval_us) + interval_us;
    return true;
  }

 private:
  // Under 1% of the run's time. A kill loses the calls of about one interval.
  static constexpr std::int64_t interval_us = 1000;
  // Some tenths of a second of writing, so that a burst of calls loses nothing.
  static constexpr std::int64_t most_saved_up = 50'000;

  std::int64_t spent_until_us_ = -most_saved_up * interval_us;
};

}  // namespace cudapool
