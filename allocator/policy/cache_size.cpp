#include "allocator/policy/cache_size.hpp"

#include "allocator/base/atomic_max.hpp"

namespace cudapool {
namespace {

// A few regrowths are the price of a change of phase, and teach nothing.
constexpr unsigned regrowths_per_step = 16;

}  // namespace

bool CacheSize::note_growth(Bytes needed) noexcept {
  const bool regrown = has_returned() && needed <= most_needed_.load(relaxed);
  raise_to(most_needed_, needed);
  return regrown;
}

bool CacheSize::count_regrowth() noexcept {
  return (regrowths_.fetch_add(1, relaxed) + 1) % regrowths_per_step == 0;
}

void CacheSize::learn_from_regrowth(Bytes chunk, std::uint64_t allocations,
                                    Bytes capacity) noexcept {
  // A cache that misses this often is of little use, so it gets as much as it takes. One that
  // mostly works gets a little.
  constexpr unsigned few_allocations_per_regrowth = 3;
  const std::uint64_t in_step = allocations - allocations_at_step_.exchange(allocations, relaxed);
  const bool thrashing = in_step <= regrowths_per_step * few_allocations_per_regrowth;
  const Bytes most = thrashing ? capacity / 2 : capacity / 64;
  const Bytes step = thrashing ? 2 * chunk : chunk;
  raise_to(regrowth_slack_, std::min(regrowth_slack_.load(relaxed) + step, most));
}

// Other processes can't ask for memory back, so a huge chunk stays only once it has been missed.
bool CacheSize::goes_straight_back(Bytes chunk, Bytes card_total) noexcept {
  // Under a small limit, an eighth of the card is still of no concern to anyone else.
  constexpr Bytes never_huge = 64_MiB;
  if (chunk <= never_huge || chunk < card_total / 8) return false;
  return last_huge_chunk_.exchange(chunk, relaxed) < chunk / 2;
}

void CacheSize::add_stream_slack(Bytes bytes) noexcept {
  raise_to(stream_slack_, stream_slack() + bytes);
}

}  // namespace cudapool
