#include "tools/replay/replayed_failure.hpp"

#include "profile/findings/units.hpp"
#include "profile/verdicts/cause.hpp"
#include "profile/verdicts/post_mortem.hpp"

namespace cudapool {
namespace {

// All that is known of the card is that it had room for what the program held.
void judge_without_card(PostMortem& failure) {
  failure.total_bytes = Budget::unlimited;
  judge(failure);
  failure.total_bytes = 0;
  if (failure.verdict != "too large") return;
  failure.explanation = "In the recorded run, the request didn't fit beside " +
                        format_bytes(failure.live_bytes) +
                        " of live blocks. The trace doesn't tell what else was on the card.";
}

}  // namespace

// Each costs a pass over the sites, so of a program that fails without end only some are examined.
bool ReplayedFailure::examine(const Event& event, const ReplayedPool& pool, bool with_card) {
  constexpr std::uint64_t always_examined = 256;
  if (is_final_ || event.has(Event::for_cache)) return false;
  if (++failures_ > always_examined && failures_ % always_examined != 0) return false;
  PostMortem& failure = failure_.emplace(failure_in(pool.source(), event.bytes));
  if (with_card) add_card(failure, pool.source(), pool.card().reading);
  add_blocks(failure, pool.source().device, survey_);
  has_tensors_ = memory_of(pool.source().device, event.kind, false).has_tensors;
  site_ = event.site;
  holdings_ = leaks_.holdings(event.time_us);
  return true;
}

void ReplayedFailure::in_replay(const Event& event, const ReplayedPool& pool) {
  examine(event, pool, true);
}

void ReplayedFailure::in_recording(const Event& event, const ReplayedPool& pool) {
  if (!examine(event, pool, false) || !failure_) return;
  const Shortage shortage =
      event.block < facts_.shortages.size() ? facts_.shortages[event.block] : Shortage{};
  failure_->free_bytes = shortage.free_bytes;
  // An allocator returns what it can before it gives up.
  failure_->idle_bytes = minus_or_zero(shortage.reserved_bytes, failure_->live_bytes);
  failure_->stranded_bytes = failure_->idle_bytes;
}

void ReplayedFailure::add_to(Report& report) const {
  if (!failure_) return;
  const DescribeSite describe = site_describer(facts_);
  PostMortem& failure = report.last_failure.emplace(*failure_);
  failure.frames = describe(site_).frames;
  add_sites(failure, holdings_, has_tensors_, describe);
  leaks_.drop_unknown_rates(failure.sites, facts_);
  failure.total_bytes != 0 ? judge(failure) : judge_without_card(failure);
}

}  // namespace cudapool
