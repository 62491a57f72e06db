#include "allocator/policy/cache_size.hpp"

#include "allocator/base/atomic_max.hpp"

namespace cudapool {
namespace {

// A few regrowths are the price of a change of phase, and teach nothing.
constexpr unsigned regrowths_per_step = 16;

}  // namespace

void CacheSize::note_return(Bytes bytes) noexcept {
  has_returned_.store(true, relaxed);
  if (is_releasing()) released_.fetch_add(bytes, relaxed);
}

void CacheSize::note_need(Bytes needed) noexcept { raise_to(most_needed_, needed); }

bool CacheSize::note_growth(Bytes bytes, Bytes needed, Bytes held) noexcept {
  is_releasing_.store(false, relaxed);
  const Bytes released = released_.load(relaxed);
  released_.store(minus_or_zero(released, bytes), relaxed);
  taken_again_.fetch_add(std::min(released, bytes), relaxed);
  raise_to(most_held_in_period_, held);
  // What a large release gave back says nothing of how well sizes fit.
  const bool regrown = released == 0 && has_returned() && needed <= most_needed_.load(relaxed);
  note_need(needed);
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
  const Bytes needed = of_pages_ ? most_needed_.load(relaxed) : 0;
  const Bytes most = thrashing ? capacity / 2 : std::max(capacity / 64, room_for_any_fit(needed));
  const Bytes step = std::max(thrashing ? 2 * chunk : chunk, room_for_pages(needed));
  raise_to(regrowth_slack_, std::min(regrowth_slack_.load(relaxed) + step, most));
}

Bytes CacheSize::large_release(Bytes card_total) const noexcept {
  // The next time it may be a little more.
  return std::max({card_total / 8, least_large_release, 2 * taken_again_.load(relaxed)});
}

void CacheSize::add_stream_slack(Bytes bytes) noexcept {
  raise_to(stream_slack_, stream_slack() + bytes);
}

// A pool that uses what it has learnt to keep goes on holding it, and so forgets nothing.
bool CacheSize::unlearn(std::chrono::milliseconds now, Bytes held, Bytes peak_live) noexcept {
  // Longer than a training step or a batch, and several times the default decay.
  constexpr std::chrono::seconds period{30};
  if (period_.exchange(now / period, relaxed) == now / period) return false;
  const Bytes most_held = most_held_in_period_.exchange(held, relaxed);
  const auto lower_to = [](std::atomic<Bytes>& learnt, Bytes most) {
    const Bytes left = std::min(learnt.load(relaxed), most);
    learnt.store(left, relaxed);
    return left;
  };
  most_needed_.store(most_needed(peak_live), relaxed);
  old_peak_.store(peak_live, relaxed);
  const Bytes needed = lower_to(most_needed_, most_held);
  const Bytes slack_used = minus_or_zero(most_held, with_room_to_fit(needed));
  lower_to(stream_slack_, slack_used - lower_to(regrowth_slack_, slack_used));
  lower_to(taken_again_, most_held);
  lower_to(released_, most_held);
  return true;
}

}  // namespace cudapool
