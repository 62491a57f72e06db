#include "report/diagnosis/post_mortem.hpp"

namespace cudapool {

namespace {

Memory memory_of(const PostMortem& failure) {
  return {{failure.device, failure.kind}, failure.at_limit};
}

}  // namespace

PostMortem failure_in(const Source& source, Bytes bytes) {
  PostMortem failure;
  failure.device = source.device.ordinal();
  failure.kind = source.kind;
  failure.request_bytes = bytes;
  return failure;
}

void add_blocks(PostMortem& failure, Device& device, Survey& survey) {
  for (const Kind kind : all_kinds) {
    if (!memory_of(failure).holds({failure.device, kind})) continue;
    const Figures figures = survey.figures(device, kind);
    failure.live_bytes += figures.live_bytes;
    failure.live_blocks += figures.live_blocks;
    failure.idle_bytes += figures.at_exit.idle_bytes;
    failure.stranded_bytes += figures.at_exit.stranded_bytes;
  }
}

void add_card(PostMortem& failure, const Source& source, const Reading& reading) {
  const Budget& budget = source.budget;
  failure.total_bytes = budget.total();
  const Usage card = source.traits().on_card() ? source.device.card().usage() : Usage{};
  if (card.total == 0) return;
  const Bytes under_limit =
      source.traits().limited ? minus_or_zero(budget.limit(), budget.held()) : Budget::unlimited;
  const Bytes used = minus_or_zero(card.total, card.free);
  failure.own_bytes = std::min(used, parts_of(source.device, reading).total());
  failure.others_bytes = used - failure.own_bytes;
  failure.others_are_known = reading.has_nvml;
  failure.total_bytes = card.total;
  failure.outside_bytes = minus_or_zero(card.total, card.free + budget.held());
  failure.free_bytes = std::min(card.free, under_limit);
  failure.at_limit = under_limit <= card.free;
  failure.limit_bytes = budget.limit() != Budget::unlimited ? budget.limit() : 0;
}

void add_sites(PostMortem& failure, const std::vector<Holding>& holdings,
               const DescribeSite& describe) {
  constexpr std::size_t most_sites = 20;
  const Census census =
      take_census(holdings, memory_of(failure), failure.live_bytes, failure.live_blocks, describe);
  failure.growing_bytes = census.growing_bytes;
  failure.sites = by_line(census.holdings, describe);
  failure.sites.resize(std::min(failure.sites.size(), most_sites));
}

}  // namespace cudapool
