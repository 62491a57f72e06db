#include "shim/observe/site_sampler.hpp"

#include "shim/platform/stopwatch.hpp"

namespace cudapool {

void SiteSampler::sample(Bytes bytes, Interest interest,
                         const std::function<void()>& trace) noexcept {
  constexpr std::int32_t least_skip = 512;
  ThreadState& own = thread_state();
  const bool is_due = own.skip <= 0 || own.tick_ms != allocator_.now_ms();
  if (!is_due && interest != Interest::growth && own.suspects_refused) return;

  calls_.fetch_add(own.counted - own.skip, std::memory_order_relaxed);
  const std::int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  const auto purse = mode_ == Stacks::automatic ? budget_.purse_for(interest, start) : std::nullopt;
  const bool refused = !purse && mode_ != Stacks::all;
  if (!refused) trace();
  if (purse) budget_.charge(*purse, start, nanoseconds_on(CLOCK_MONOTONIC) - start);

  own.suspects_refused = refused && interest != Interest::ordinary;
  // A size that is too common to trace must not use up the purse of the rare ones.
  if (refused && is_wanted(bytes)) wanted_[slot_of(bytes)].store(0, std::memory_order_relaxed);
  if (is_due) {
    // The clock's low bits keep the samples from locking on to one place in a loop.
    own.skip = refused ? least_skip + static_cast<std::int32_t>(start % (least_skip - 1)) : 0;
    own.tick_ms = allocator_.now_ms();
  }
  own.counted = own.skip;
}

// Walking the blocks holds up their arena, so it is done only when more is untraced than ever.
void SiteSampler::find_wanted_sizes(Ledger& ledger) {
  constexpr std::int64_t survey_period_ms = 1000;
  const std::int64_t now_ms = allocator_.now_ms();
  if (now_ms < next_survey_ms_) return;
  next_survey_ms_ = now_ms + survey_period_ms;
  Bytes untraced = 0;
  for (Device& device : allocator_.devices()) {
    for (const Kind kind : all_kinds) {
      untraced += device.account(kind).live();
    }
  }
  for (const Holding& holding : ledger.holdings()) {
    if (holding.site != SiteId::none) untraced = minus_or_zero(untraced, holding.bytes);
  }
  // The allocator's clock is a period old, so a block from an earlier second has lived that long.
  const auto second = static_cast<std::uint32_t>(now_ms / 1000);
  if (untraced <= untraced_at_survey_ || second == surveyed_seconds_) return;

  // In each slot the sizes vote with their bytes, which finds one that has the majority.
  struct Vote {
    Bytes size = 0;
    Bytes lead = 0;
  };
  std::array<Vote, 1U << wanted_bits> votes{};
  ledger.for_each_live([&](Address, const Record& record, const Source&) {
    const bool is_new_survivor = record.second >= surveyed_seconds_ && record.second < second;
    if (record.tag != SiteId::none || !is_new_survivor) return;
    const Bytes size = record.requested;
    Vote& vote = votes[slot_of(size)];
    if (vote.size == size) {
      vote.lead += size;
    } else {
      vote = vote.lead >= size ? Vote{vote.size, vote.lead - size} : Vote{size, size - vote.lead};
    }
  });
  for (std::size_t slot = 0; slot < votes.size(); ++slot) {
    if (votes[slot].lead != 0) wanted_[slot].store(votes[slot].size, std::memory_order_relaxed);
  }
  untraced_at_survey_ = untraced;
  surveyed_seconds_ = second;
}

}  // namespace cudapool
