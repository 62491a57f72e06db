// Whether two sets of timings differ by more than chance.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace cudapool {

// Never empty.
struct Timings {
  std::vector<double> seconds;

  [[nodiscard]] double fastest() const { return *std::min_element(seconds.begin(), seconds.end()); }
  [[nodiscard]] double slowest() const { return *std::max_element(seconds.begin(), seconds.end()); }
  [[nodiscard]] double median() const {
    std::vector<double> sorted = seconds;
    std::sort(sorted.begin(), sorted.end());
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
};

enum class Verdict { faster, slower, unclear };

inline constexpr std::size_t fewest_runs_to_judge = 3;

// A rank-sum test at 5% each way, which one disturbed run among many does not upset. With three
// runs a side, every run of one must beat every run of the other.
inline Verdict judge(const Timings& bare, const Timings& pooled) {
  constexpr double smallest_gap = 0.01;
  constexpr double critical_deviations = 1.645;
  if (std::abs(pooled.median() / bare.median() - 1) < smallest_gap) return Verdict::unclear;

  double lead = 0;  // of the pooled runs, over winning half of all pairings
  for (const double with : pooled.seconds) {
    for (const double without : bare.seconds)
      lead += with < without ? 0.5 : with > without ? -0.5 : 0;
  }
  const auto pairings = static_cast<double>(bare.seconds.size() * pooled.seconds.size());
  const auto runs = static_cast<double>(bare.seconds.size() + pooled.seconds.size());
  const double deviation = std::sqrt(pairings * (runs + 1) / 12);
  if (std::abs(lead) - 0.5 < critical_deviations * deviation) return Verdict::unclear;
  return lead > 0 ? Verdict::faster : Verdict::slower;
}

}  // namespace cudapool
