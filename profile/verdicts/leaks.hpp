// From what the sites hold to the lists in a report.
#pragma once

#include <functional>

#include "profile/findings/findings.hpp"
#include "profile/sites/site_holdings.hpp"

namespace cudapool {

struct SiteDescription {
  std::vector<Frame> frames;  // folded
  std::string framework;      // whose cache made the call, if any did
  bool suppressed = false;
  bool loads_a_model = false;
};
// What it returns must outlive the call that it is passed to.
using DescribeSite = std::function<const SiteDescription&(SiteId)>;

// The framework whose cache a site's blocks of that kind are, or nothing.
std::string cache_of(const SiteDescription& site, Kind kind);
// Whether they are counted as tensors, if any tensors are.
bool holds_tensors(const SiteDescription& site, Kind kind);

// A model's weights pile up as a leak does, but with nothing freed between them.
inline bool is_only_loading(const SiteDescription& site, const Holding& holding) {
  return site.loads_a_model && !holding.in_cycles;
}

// Equal for the same lines, or the same cache, in different stacks or processes.
std::string site_key(const Leak& leak);

// Largest first. Sites with the same source lines become one, as do those of one framework's cache,
// unless they grow at a line of Python.
std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe);

// Adds the leaks and the sites at the peak to a report that has its pools, GPUs and frameworks,
// and says whether it is complete.
void add_leaks(Findings& findings, const SiteHoldings& ledger, Moment now, bool has_ended,
               const DescribeSite& describe);
// For a process in which JAX preallocates: says so of its listed sites on a card.
void mark_jax_preallocation(Findings& findings);

}  // namespace cudapool
