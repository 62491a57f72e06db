// From what the sites hold to the rows of a list.
#pragma once

#include "profile/findings/findings.hpp"
#include "profile/frameworks/site_description.hpp"
#include "profile/sites/site_holdings.hpp"

namespace cudapool {

Bytes never_freed_bytes(const Holding& holding);
std::uint64_t never_freed_blocks(const Holding& holding);
// 0 unless it has risen for a while.
double bytes_per_second(const Holding& holding);
// The framework whose cache the holding is, or nothing.
std::string cache_of(const SiteDescription& site, const Holding& holding);

Leak leak_of(const Holding& holding, const SiteDescription& site);
// Equal for the same lines, or the same cache, in different stacks or processes.
std::string site_key(const Leak& leak);
// Equal for the sites of one row.
std::string row_key(const Leak& leak);
void sort_largest_first(std::vector<Leak>& leaks);

// Largest first. Sites with the same source lines become one, as do those of one framework's cache,
// unless they grow at a line of Python.
std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe,
                          const Census& census = {});
// The same, but a line that holds most of the tensors, and isn't growing, is split by the layers
// and the frames beneath it.
std::vector<Leak> by_line_or_layer(const std::vector<Holding>& holdings,
                                   const DescribeSite& describe, const Census& census);

}  // namespace cudapool
