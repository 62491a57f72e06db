#include "report/totals.hpp"

#include <algorithm>

namespace cudapool {

void add_figures(Figures& sum, const Figures& more) {
  for (const auto field :
       {&Figures::allocations, &Figures::frees, &Figures::failures, &Figures::driver_allocations,
        &Figures::driver_frees, &Figures::live_bytes, &Figures::live_blocks,
        &Figures::peak_live_bytes, &Figures::dropped_bytes, &Figures::dropped_blocks,
        &Figures::reserved_bytes, &Figures::peak_reserved_bytes}) {
    sum.*field += more.*field;
  }
  sum.driver_seconds += more.driver_seconds;
  sum.avoided_seconds += more.avoided_seconds;
}

Figures sum_of_pools(const Report& report) {
  Figures sum;
  for (const PoolReport& pool : report.pools) add_figures(sum, pool.figures);
  return sum;
}

bool was_used(const Figures& figures) {
  return figures.allocations != 0 || figures.failures != 0 || figures.peak_reserved_bytes != 0;
}

Figures sum_of_objects(const Report& report) {
  Figures sum;
  for (const GpuReport& gpu : report.gpus) {
    for (const ObjectReport& objects : gpu.objects) add_figures(sum, objects.figures);
  }
  return sum;
}

bool holds_anything(const Report& report) {
  const auto is_used = [](const ObjectReport& objects) {
    const Figures& figures = objects.figures;
    return !traits_of(figures.kind).measured || figures.failures != 0 ||
           is_notable(figures.peak_live_bytes, figures.live_blocks + figures.dropped_blocks);
  };
  return !report.pools.empty() || !report.frameworks.empty() ||
         std::ranges::any_of(report.gpus, [&](const GpuReport& gpu) {
           return std::ranges::any_of(gpu.objects, is_used);
         });
}

std::uint64_t failures_in(const Report& report) {
  if (report.frameworks.empty())
    return sum_of_pools(report).failures + sum_of_objects(report).failures;
  // A framework that is refused empties its cache and tries again.
  std::uint64_t failures = 0;
  for (const FrameworkReport& framework : report.frameworks) failures += framework.figures.failures;
  return std::max<std::uint64_t>(failures, report.last_failure ? 1 : 0);
}

double share_from_cache(const Figures& figures) {
  if (figures.allocations == 0) return 0;
  return static_cast<double>(minus_or_zero(figures.allocations, figures.driver_allocations)) /
         static_cast<double>(figures.allocations);
}

double estimate_avoided_seconds(const Report& report) {
  return sum_of_pools(report).avoided_seconds;
}

Bytes leaked_bytes(const Report& report) {
  const Figures sum = sum_of_pools(report);
  return minus_or_zero(sum.live_bytes + sum.dropped_bytes + report.object_leak_bytes,
                       report.suppressed_bytes + report.cached_bytes);
}

std::uint64_t leaked_blocks(const Report& report) {
  const Figures sum = sum_of_pools(report);
  return minus_or_zero(sum.live_blocks + sum.dropped_blocks + report.object_leaks,
                       report.suppressed_blocks + report.cached_blocks);
}

Bytes growing_bytes(const Report& report) {
  Bytes bytes = 0;
  for (const Leak& leak : report.leaks) bytes += leak.growing ? leak.bytes : 0;
  return bytes;
}

Bytes untraced_bytes(const Report& report) {
  Bytes bytes = 0;
  for (const Leak& leak : report.leaks) bytes += leak.frames.empty() ? leak.bytes : 0;
  return bytes;
}

double share_with_site(const Report& report) {
  const Bytes leaked = leaked_bytes(report);
  if (leaked == 0) return 1;
  return static_cast<double>(minus_or_zero(leaked, untraced_bytes(report))) /
         static_cast<double>(leaked);
}

void add_leak(Leak& sum, const Leak& more) {
  sum.bytes += more.bytes;
  sum.blocks += more.blocks;
  sum.growing = sum.growing || more.growing;
  sum.bytes_per_second += more.bytes_per_second;
  sum.dropped_bytes += more.dropped_bytes;
  sum.released_bytes += more.released_bytes;
}

Bytes needed_card_bytes(const GpuReport& gpu) {
  Bytes bytes = gpu.spill.needed_bytes;
  for (const Part part : {Part::context, Part::modules, Part::streams, Part::unexplained})
    bytes += std::max(gpu.parts[part], gpu.parts_now[part]);
  return gpu.spill.needed_bytes != 0 ? bytes : 0;
}

}  // namespace cudapool
