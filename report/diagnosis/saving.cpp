#include "report/diagnosis/saving.hpp"

#include <algorithm>

namespace cudapool {
namespace {

// In microseconds, to allocate and to free. A pool that works makes too few driver calls to price
// the others by, so these are the means of two hosts with an H100 and driver 580.
struct Prices {
  double mapping;
  double mebibyte;
  double other_block;
};

constexpr Prices prices_of(Kind kind, std::size_t async_streams) {
  constexpr std::size_t most_streams_measured = 32;
  switch (kind) {
    case Kind::async:
      // On one stream a block saves 0.5 alone, and 1.4 among a thousand. The driver's pool also
      // looks at what each stream has freed.
      return {20, 2.8,
              0.65 + 0.14 * static_cast<double>(std::min(async_streams, most_streams_measured))};
    case Kind::pinned:
      return {0, 440, 4};
    case Kind::managed:
      // With the page faults of a block that the GPU fills.
      return {100, 110, 4};
    default:
      return {70, 0.5, 4};
  }
}

double share_of(std::uint64_t part, const Waits& waits) {
  return waits.count != 0 ? static_cast<double>(part) / static_cast<double>(waits.count) : 0;
}

}  // namespace

double seconds_saved_by_pool(const Figures& figures, const Waits& waits, std::size_t async_streams,
                             bool clears) {
  Prices prices = prices_of(figures.kind, async_streams);
  // The pool clears what the driver would have mapped afresh.
  if (clears) prices.mebibyte -= traits_of(figures.kind).on_host() ? 50 : 0.33;
  const Spared& spared = figures.spared;
  const double microseconds =
      static_cast<double>(spared.mappings) * prices.mapping +
      static_cast<double>(spared.mapped_bytes) / static_cast<double>(1_MiB) * prices.mebibyte +
      static_cast<double>(spared.other_blocks) * prices.other_block;
  // The driver's free holds up the other threads' launches, which about doubles its cost.
  const double stalls =
      traits_of(figures.kind).stream_ordered ? 0 : share_of(waits.handovers, waits);
  return microseconds * 1e-6 * (1 + stalls);
}

double seconds_fence_would_save(const Waits& waits) {
  // A fence orders all streams' later work behind all their earlier work.
  constexpr double most_crowded = 0.25;
  constexpr double seconds_for_a_fence = 1e-6;
  if (share_of(waits.crowded, waits) > most_crowded) return 0;
  return waits.usable_seconds - static_cast<double>(waits.count) * seconds_for_a_fence;
}

}  // namespace cudapool
