// Decides what was never freed, and what keeps growing.
#pragma once

#include "profile/verdicts/rows.hpp"

namespace cudapool {

// For a site whose floor has risen: whether that is growth, going by what the site is.
bool keeps_growing(const SiteDescription& site, const Holding& holding);

// Keeps the largest, but the growing ones before all others.
void keep_most_telling(std::vector<Leak>& leaks, std::size_t most);

// Adds the leaks, the standings and the sites at the peak to findings
// that have their pools, GPUs and frameworks.
void add_leaks(Findings& findings, const SiteHoldings& sites, Moment now, bool has_ended,
               const DescribeSite& describe, const Census& census = {});
// For a framework that preallocates: says so of its listed sites on a card.
void mark_preallocation(Findings& findings, std::string_view framework);

}  // namespace cudapool
