// Figures that follow from a report's own.
#pragma once

#include <array>
#include <string_view>

#include "report/report.hpp"

namespace cudapool {

constexpr std::string_view name_of(Kind kind) { return traits_of(kind).name; }

// Adds counters and byte figures. A sum of peaks is an upper bound: they need not coincide.
void add_figures(Figures& sum, const Figures& more);
Figures sum_of_pools(const Report& report);

bool was_used(const Figures& figures);
// The share of allocations that never reached the driver.
double share_from_cache(const Figures& figures);
// The calls that the pool answered, each priced at its pool's mean time for a driver call.
double estimate_avoided_seconds(const Report& report);
// What `cudapool report --fail-on-leak` holds against its limit.
Bytes leaked_bytes(const Report& report);
// The part of that which has no call site, and the share that has one.
Bytes untraced_bytes(const Report& report);
double share_with_site(const Report& report);
void add_leak(Leak& sum, const Leak& more);

}  // namespace cudapool
