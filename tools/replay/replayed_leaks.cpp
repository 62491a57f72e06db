#include "tools/replay/replayed_leaks.hpp"

#include "profile/frameworks/traits.hpp"
#include "profile/sites/libraries.hpp"

namespace cudapool {
namespace {

bool jax_preallocates(const TraceFacts& facts) {
  // A trace of format 1 has neither its start nor JAX's settings.
  return !facts.process.started.empty() && facts.with_environment([](char** variables) {
    return FrameworkCaches{variables}.jax_preallocates();
  });
}

}  // namespace

DescribeSite site_describer(const TraceFacts& facts) {
  std::map<SiteId, SiteDescription> sites;
  for (const auto& [site, frames] : facts.sites) sites[site].frames = frames;
  for (const auto& [site, framework] : facts.frameworks) sites[site].framework = framework;
  for (const SiteId site : facts.suppressed) sites[site].suppressed = true;
  for (const SiteId site : facts.model_loaders) sites[site].loads_a_model = true;
  return [sites = std::move(sites)](SiteId site) mutable -> const SiteDescription& {
    return sites[site];
  };
}

void ReplayedLeaks::allocated(const Event& event) {
  // Blocks from before the trace count as made at once, or their listing would look like growth.
  has_inherited_ =
      has_inherited_ || (event.has(Event::inherited) &&
                         (!traits_of(event.kind).measured || traits_of(event.kind).is_nested()));
  if (!event.has(Event::inherited)) ++allocations_;
  if (traits_of(event.kind).is_nested()) {
    for (const Event& block : std::exchange(spilled_for_cache_, {}))
      spills_.add(event.site, {block.device, block.kind}, block.bytes);
  }
  if (event.site == SiteId::none) return;
  ledger_.allocated(event.site, {event.device, event.kind}, event.bytes, [&] {
    return Moment{allocations_, event.time_us / 1000, work_};
  });
}

void ReplayedLeaks::spilled(const Event& event, bool for_cache) {
  for_cache ? spilled_for_cache_.push_back(event)
            : void(spills_.add(event.site, {event.device, event.kind}, event.bytes));
}

void ReplayedLeaks::removed(const Event& event) {
  if (event.site == SiteId::none) return;
  const Where where{event.device, event.kind};
  event.action == Action::drop ? ledger_.dropped(event.site, where, event.bytes)
                               : ledger_.freed(event.site, where, event.bytes);
}

void ReplayedLeaks::add_to(Report& report, const TraceFacts& facts) const {
  const Moment end{allocations_, static_cast<std::int64_t>(report.seconds * 1000), work_};
  const DescribeSite describe = site_describer(facts);
  for (GpuReport& gpu : report.gpus) {
    gpu.libraries = by_library(ledger_.at_card_peak(gpu.device), [&](const Holding& holding) {
      return library_of(describe(holding.site).frames);
    });
  }
  spills_.add_to(report, describe);
  add_leaks(report, ledger_, end, report.complete, describe);
  drop_unknown_rates(report.leaks, facts);
  if (jax_preallocates(facts)) mark_jax_preallocation(report);
}

void ReplayedLeaks::drop_unknown_rates(std::vector<Leak>& leaks, const TraceFacts& facts) const {
  if (facts.has_times && !has_inherited_) return;
  for (Leak& leak : leaks) leak.bytes_per_second = 0;
}

}  // namespace cudapool
