#include "profile/findings/totals.hpp"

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

Figures sum_of_pools(const Findings& findings) {
  Figures sum;
  for (const PoolReport& pool : findings.pools) add_figures(sum, pool.figures);
  return sum;
}

bool was_used(const Figures& figures) {
  return figures.allocations != 0 || figures.failures != 0 || figures.peak_reserved_bytes != 0;
}

Figures sum_of_objects(const Findings& findings) {
  Figures sum;
  for (const GpuReport& gpu : findings.gpus) {
    for (const ObjectReport& objects : gpu.objects) add_figures(sum, objects.figures);
  }
  return sum;
}

bool holds_anything(const Findings& findings) {
  const auto is_used = [](const ObjectReport& objects) {
    const Figures& figures = objects.figures;
    return !traits_of(figures.kind).measured || figures.failures != 0 ||
           is_notable(figures.peak_live_bytes, figures.live_blocks + figures.dropped_blocks);
  };
  return !findings.pools.empty() || !findings.frameworks.empty() ||
         std::ranges::any_of(findings.gpus, [&](const GpuReport& gpu) {
           return std::ranges::any_of(gpu.objects, is_used);
         });
}

std::uint64_t failures_in(const Findings& findings) {
  if (findings.frameworks.empty())
    return sum_of_pools(findings).failures + sum_of_objects(findings).failures;
  // A framework that is refused empties its cache and tries again.
  std::uint64_t failures = 0;
  for (const FrameworkReport& framework : findings.frameworks)
    failures += framework.figures.failures;
  return std::max<std::uint64_t>(failures, findings.last_failure ? 1 : 0);
}

double share_from_cache(const Figures& figures) {
  if (figures.allocations == 0) return 0;
  return static_cast<double>(minus_or_zero(figures.allocations, figures.driver_allocations)) /
         static_cast<double>(figures.allocations);
}

double estimate_avoided_seconds(const Findings& findings) {
  return sum_of_pools(findings).avoided_seconds;
}

Bytes leaked_bytes(const Findings& findings) {
  const Figures sum = sum_of_pools(findings);
  return minus_or_zero(sum.live_bytes + sum.dropped_bytes + findings.object_leak_bytes,
                       findings.suppressed_bytes + findings.cached_bytes);
}

std::uint64_t leaked_blocks(const Findings& findings) {
  const Figures sum = sum_of_pools(findings);
  return minus_or_zero(sum.live_blocks + sum.dropped_blocks + findings.object_leaks,
                       findings.suppressed_blocks + findings.cached_blocks);
}

Bytes growing_bytes(const Findings& findings) {
  Bytes bytes = 0;
  for (const Leak& leak : findings.leaks) bytes += leak.growing ? leak.bytes : 0;
  return std::max(bytes, findings.all_growing_bytes);
}

Bytes untraced_bytes(const Findings& findings) {
  Bytes bytes = 0;
  for (const Leak& leak : findings.leaks) bytes += leak.frames.empty() ? leak.bytes : 0;
  return bytes;
}

double share_with_site(const Findings& findings) {
  const Bytes leaked = leaked_bytes(findings);
  if (leaked == 0) return 1;
  return static_cast<double>(minus_or_zero(leaked, untraced_bytes(findings))) /
         static_cast<double>(leaked);
}

void add_leak(Leak& sum, const Leak& more) {
  sum.bytes += more.bytes;
  sum.blocks += more.blocks;
  sum.growing = sum.growing || more.growing;
  sum.bytes_per_second += more.bytes_per_second;
  sum.dropped_bytes += more.dropped_bytes;
  sum.released_bytes += more.released_bytes;
  for (const Keeper& keeper : more.kept_by) {
    const auto same = std::ranges::find(sum.kept_by, keeper.path, &Keeper::path);
    same != sum.kept_by.end() ? void(same->bytes += keeper.bytes) : sum.kept_by.push_back(keeper);
  }
  constexpr std::size_t most_keepers = 8;
  std::ranges::stable_sort(sum.kept_by, std::greater{}, &Keeper::bytes);
  sum.kept_by.resize(std::min(sum.kept_by.size(), most_keepers));
}

Bytes needed_card_bytes(const GpuReport& gpu) {
  Bytes bytes = gpu.spill.needed_bytes;
  for (const Part part : {Part::context, Part::modules, Part::streams, Part::unexplained})
    bytes += std::max(gpu.parts[part], gpu.parts_now[part]);
  return gpu.spill.needed_bytes != 0 ? bytes : 0;
}

}  // namespace cudapool
