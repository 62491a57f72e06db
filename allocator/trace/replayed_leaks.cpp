#include "allocator/trace/replayed_leaks.hpp"

#include "allocator/diagnosis/leaks.hpp"

namespace cudapool {

void ReplayedLeaks::allocated(const Event& event) {
  ++allocations_;
  if (event.site == SiteId::none) return;
  ledger_.allocated(event.site, {event.device, event.kind}, event.bytes,
                    {allocations_, event.time_us / 1000});
}

void ReplayedLeaks::removed(const Event& event) {
  if (event.site == SiteId::none) return;
  const Where where{event.device, event.kind};
  event.action == Action::drop ? ledger_.dropped(event.site, where, event.bytes)
                               : ledger_.freed(event.site, where, event.bytes);
}

void ReplayedLeaks::add_to(Report& report, const TraceFacts& facts) const {
  std::map<SiteId, SiteDescription> sites;
  for (const auto& [site, frames] : facts.sites) sites[site].frames = frames;
  for (const auto& [site, framework] : facts.frameworks) sites[site].framework = framework;
  for (const SiteId site : facts.suppressed) sites[site].suppressed = true;
  const Moment end{allocations_, static_cast<std::int64_t>(report.seconds * 1000)};
  add_leaks(report, ledger_, end,
            [&](SiteId site) -> const SiteDescription& { return sites[site]; });
}

}  // namespace cudapool
