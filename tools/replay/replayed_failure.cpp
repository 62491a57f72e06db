#include "tools/replay/replayed_failure.hpp"

#include "report/diagnosis/verdict.hpp"
#include "report/units.hpp"

namespace cudapool {
namespace {

bool uses_the_card(Kind kind) { return kind == Kind::device || kind == Kind::async; }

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
bool ReplayedFailure::examine(const Event& event, Device& device) {
  constexpr std::uint64_t always_examined = 256;
  if (++failures_ > always_examined && failures_ % always_examined != 0) return false;
  PostMortem& failure = failure_.emplace();
  failure.device = event.device;
  failure.kind = event.kind;
  failure.request_bytes = event.bytes;
  for (const Kind kind : {Kind::device, Kind::async, Kind::pinned, Kind::managed}) {
    if (uses_the_card(event.kind) ? !uses_the_card(kind) : kind != event.kind) continue;
    const Figures figures = device.figures(kind);
    failure.live_bytes += figures.live_bytes;
    failure.live_blocks += figures.live_blocks;
    failure.idle_bytes += figures.at_exit.idle_bytes;
    failure.stranded_bytes += figures.at_exit.stranded_bytes;
  }
  site_ = event.site;
  holdings_ = leaks_.holdings(event.time_us);
  return true;
}

void ReplayedFailure::in_replay(const Event& event, const ReplayedPool& pool) {
  if (!examine(event, pool.card().device()) || !failure_) return;
  const Budget& budget = pool.pool().budget();
  failure_->total_bytes = budget.total();
  if (!uses_the_card(event.kind)) return;
  const Usage card = pool.card().usage();
  const Bytes under_limit = minus_or_zero(budget.limit(), budget.held());
  failure_->total_bytes = card.total;
  failure_->outside_bytes = minus_or_zero(card.total, card.free + budget.held());
  failure_->free_bytes = std::min(card.free, under_limit);
  failure_->at_limit = under_limit <= card.free;
  failure_->limit_bytes = budget.limit() != Budget::unlimited ? budget.limit() : 0;
}

void ReplayedFailure::in_recording(const Event& event, const ReplayedPool& pool) {
  if (!examine(event, pool.card().device()) || !failure_) return;
  const Shortage shortage =
      event.block < facts_.shortages.size() ? facts_.shortages[event.block] : Shortage{};
  failure_->free_bytes = shortage.free_bytes;
  // An allocator returns what it can before it gives up.
  failure_->idle_bytes = minus_or_zero(shortage.reserved_bytes, failure_->live_bytes);
  failure_->stranded_bytes = failure_->idle_bytes;
}

void ReplayedFailure::add_to(Report& report) const {
  constexpr std::size_t most_sites = 20;
  if (!failure_) return;
  const DescribeSite describe = site_describer(facts_);
  PostMortem& failure = report.last_failure.emplace(*failure_);
  const Census census = take_census(holdings_, {failure.device, failure.kind}, failure.live_bytes,
                                    failure.live_blocks, describe);
  failure.frames = describe(site_).frames;
  failure.growing_bytes = census.growing_bytes;
  failure.sites = by_line(census.holdings, describe);
  failure.sites.resize(std::min(failure.sites.size(), most_sites));
  leaks_.drop_unknown_rates(failure.sites, facts_);
  failure.total_bytes != 0 ? judge(failure) : judge_without_card(failure);
}

}  // namespace cudapool
