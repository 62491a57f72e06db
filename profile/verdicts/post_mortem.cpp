#include "profile/verdicts/post_mortem.hpp"

namespace cudapool {

namespace {

void add_shortfall(PostMortem& failure, const Source& source, Usage card) {
  // PyTorch asks for up to this much more than a tensor, and sizes are rounded to pages.
  constexpr Bytes rounding = 32_MiB;
  const Bytes request = failure.request_bytes;
  if (request == 0 || request > Budget::unlimited / 4) return;
  failure.missing_bytes = std::max(minus_or_zero(request, failure.free_bytes), page_bytes);
  if (!source.traits().spills && !source.traits().is_nested()) return;

  // With spilling on, so would what now lies in the room for code. A mapping spills only whole.
  const Bytes for_code = minus_or_zero(room_for_code(card.total) + failure.free_bytes, card.free);
  const Bytes more = (source.traits().self_mapped ? request : failure.missing_bytes) + for_code;
  Device& device = source.device;
  const Bytes spilled = device.spilled_bytes();
  if (more + rounding <= device.card().host_room(spilled)) {
    failure.spill_bytes = round_up(spilled + more + rounding, 2 * rounding);
  }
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
  const Memory memory = memory_of(device, failure.kind, failure.at_limit);
  for (const Kind kind : all_kinds) {
    if (!memory.holds({failure.device, kind})) continue;
    const Figures figures = survey.figures(device, kind);
    failure.live_bytes += figures.live_bytes;
    failure.live_blocks += figures.live_blocks;
    failure.idle_bytes += figures.at_exit.idle_bytes;
    failure.stranded_bytes += figures.at_exit.stranded_bytes;
  }
  if (!memory.has_tensors) return;
  const Account& tensors = device.account(Kind::nested);
  failure.live_bytes = live_in(device, memory);
  failure.live_blocks = tensors.forwarded_blocks();
  failure.idle_bytes += idle_between_tensors(device);
  if (!traits_of(failure.kind).is_nested()) return;
  // PyTorch has given back all that it can by now. A job that wastes less than this needs more
  // memory, even if the last request would have fitted.
  constexpr Bytes least_share = 20;
  if (idle_between_tensors(device) < tensors.reserved() / least_share) {
    failure.stranded_bytes = 0;
    return;
  }
  failure.stranded_bytes += idle_between_tensors(device);
  if (device.account(Kind::mapped).reserved() < tensors.reserved() / 2) {
    failure.cure = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
  }
}

void add_card(PostMortem& failure, const Source& source, const Reading& reading) {
  const Budget& budget = source.budget;
  failure.total_bytes = budget.total();
  const Usage card = competes_for_card(source.kind) ? source.device.card().usage() : Usage{};
  if (card.total == 0) return;
  const Bytes under_limit = source.traits().limited || source.traits().is_nested()
                                ? minus_or_zero(budget.limit(), budget.held())
                                : Budget::unlimited;
  const Bytes used = minus_or_zero(card.total, card.free);
  failure.own_bytes = std::min(used, parts_of(source.device, reading).total());
  failure.others_bytes = used - failure.own_bytes;
  failure.others_are_known = reading.has_nvml;
  failure.total_bytes = card.total;
  failure.outside_bytes = minus_or_zero(card.total, card.free + budget.held());
  failure.free_bytes = std::min(card.free, under_limit);
  failure.at_limit = under_limit <= card.free;
  failure.limit_bytes = budget.limit() != Budget::unlimited ? budget.limit() : 0;
  add_shortfall(failure, source, card);
}

void add_sites(PostMortem& failure, const std::vector<Holding>& holdings, bool has_tensors,
               const DescribeSite& describe) {
  const Memory memory{{failure.device, failure.kind}, failure.at_limit, has_tensors};
  constexpr std::size_t most_sites = 20;
  const Occupancy occupancy =
      occupancy_of(holdings, memory, failure.live_bytes, failure.live_blocks, describe);
  failure.growing_bytes = occupancy.growing_bytes;
  failure.sites = by_line(occupancy.holdings, describe);
  failure.sites.resize(std::min(failure.sites.size(), most_sites));
}

}  // namespace cudapool
