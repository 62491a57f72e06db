#include "report/diagnosis/post_mortem.hpp"

namespace cudapool {

PostMortem failure_in(const Source& source, Bytes bytes, Survey& survey) {
  PostMortem failure;
  failure.device = source.device.ordinal();
  failure.kind = source.kind;
  failure.request_bytes = bytes;
  for (const Kind kind : all_kinds) {
    if (traits_of(kind).residence != source.traits().residence) continue;
    const Figures figures = survey.figures(source.device, kind);
    failure.live_bytes += figures.live_bytes;
    failure.live_blocks += figures.live_blocks;
    failure.idle_bytes += figures.at_exit.idle_bytes;
    failure.stranded_bytes += figures.at_exit.stranded_bytes;
  }
  return failure;
}

void add_card(PostMortem& failure, const Source& source) {
  const Budget& budget = source.budget;
  failure.total_bytes = budget.total();
  const Usage card = source.traits().on_card() ? source.device.card().usage() : Usage{};
  if (card.total == 0) return;
  const Bytes under_limit = minus_or_zero(budget.limit(), budget.held());
  failure.total_bytes = card.total;
  failure.outside_bytes = minus_or_zero(card.total, card.free + budget.held());
  failure.free_bytes = std::min(card.free, under_limit);
  failure.at_limit = under_limit <= card.free;
  failure.limit_bytes = budget.limit() != Budget::unlimited ? budget.limit() : 0;
}

void add_sites(PostMortem& failure, const std::vector<Holding>& holdings,
               const DescribeSite& describe) {
  constexpr std::size_t most_sites = 20;
  const Census census = take_census(holdings, {failure.device, failure.kind}, failure.live_bytes,
                                    failure.live_blocks, describe);
  failure.growing_bytes = census.growing_bytes;
  failure.sites = by_line(census.holdings, describe);
  failure.sites.resize(std::min(failure.sites.size(), most_sites));
}

}  // namespace cudapool
