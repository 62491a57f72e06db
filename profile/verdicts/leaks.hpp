// From what the sites hold to the lists in a report.
#pragma once

#include "profile/findings/findings.hpp"
#include "profile/frameworks/site_description.hpp"
#include "profile/sites/site_holdings.hpp"

namespace cudapool {

// For a site whose floor has risen: whether that is growth, going by what the site is.
bool keeps_growing(const SiteDescription& site, const Holding& holding);
// 0 unless it has risen for a while.
double bytes_per_second(const Holding& holding);
// The framework whose cache the holding is, or nothing.
std::string cache_of(const SiteDescription& site, const Holding& holding);

// Equal for the same lines, or the same cache, in different stacks or processes.
std::string site_key(const Leak& leak);

// Largest first. Sites with the same source lines become one, as do those of one framework's cache,
// unless they grow at a line of Python.
std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe);

// Keeps the largest, but the growing ones before all others.
void keep_most_telling(std::vector<Leak>& leaks, std::size_t most);

// Decides what was never freed. Adds the leaks, the standings and the sites at the peak to findings
// that have their pools, GPUs and frameworks.
void add_leaks(Findings& findings, const SiteHoldings& sites, Moment now, bool has_ended,
               const DescribeSite& describe);
// For a framework that preallocates: says so of its listed sites on a card.
void mark_preallocation(Findings& findings, std::string_view framework);

}  // namespace cudapool
