// Figures that follow from a report's own.
#pragma once

#include <array>
#include <string_view>

#include "profile/findings/findings.hpp"

namespace cudapool {

// Adds counters and byte figures. A sum of peaks is an upper bound: they need not coincide.
void add_figures(Figures& sum, const Figures& more);
Figures sum_of_pools(const Findings& findings);

bool was_used(const Figures& figures);
Figures sum_of_objects(const Findings& findings);
// Of streams, graphs or modules. Nearly every program has a few small ones.
constexpr bool is_notable(Bytes bytes, std::uint64_t count) {
  return bytes >= 16_MiB || count > 64;
}
// False if the process has taken no more than a context and a few of those.
bool holds_anything(const Findings& findings);
std::uint64_t failures_in(const Findings& findings);
// The share of allocations that never reached the driver.
double share_from_cache(const Figures& figures);
double estimate_avoided_seconds(const Findings& findings);
// What `cudapool report --fail-on-leak` holds against its limit.
Bytes leaked_bytes(const Findings& findings);
std::uint64_t leaked_blocks(const Findings& findings);
// What `--fail-on-growth` does.
Bytes growing_bytes(const Findings& findings);
// The part of the leaked bytes that has no call site, and the share that has one.
Bytes untraced_bytes(const Findings& findings);
double share_with_site(const Findings& findings);
void add_leak(Leak& sum, const Leak& more);

// With what the limit doesn't bind. 0 if nothing spilled.
Bytes needed_card_bytes(const GpuReport& gpu);

}  // namespace cudapool
