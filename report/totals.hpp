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
Figures sum_of_objects(const Report& report);
// Of streams, graphs or modules. Nearly every program has a few small ones.
constexpr bool is_notable(Bytes bytes, std::uint64_t count) {
  return bytes >= 16_MiB || count > 64;
}
// False if the process has taken no more than a context and a few of those.
bool holds_anything(const Report& report);
std::uint64_t failures_in(const Report& report);
// The share of allocations that never reached the driver.
double share_from_cache(const Figures& figures);
double estimate_avoided_seconds(const Report& report);
// What `cudapool report --fail-on-leak` holds against its limit.
Bytes leaked_bytes(const Report& report);
std::uint64_t leaked_blocks(const Report& report);
// What `--fail-on-growth` does.
Bytes growing_bytes(const Report& report);
// The part of the leaked bytes that has no call site, and the share that has one.
Bytes untraced_bytes(const Report& report);
double share_with_site(const Report& report);
void add_leak(Leak& sum, const Leak& more);

// With what the limit doesn't bind. 0 if nothing spilled.
Bytes needed_card_bytes(const GpuReport& gpu);

}  // namespace cudapool
