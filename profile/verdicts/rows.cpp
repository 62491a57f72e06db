#include "profile/verdicts/rows.hpp"

#include <unordered_map>

#include "profile/findings/site_names.hpp"
#include "profile/findings/totals.hpp"

namespace cudapool {
namespace {

// A row takes its stack from its first site, so the largest come first.
std::vector<Leak> leaks_of(const std::vector<Holding>& holdings, const DescribeSite& describe,
                           const Census& census) {
  std::vector<Leak> leaks;
  for (const Holding& holding : holdings) {
    Leak& leak = leaks.emplace_back(leak_of(holding, describe(holding.site)));
    leak.stack = describe(holding.site).stack;
    if (!traits_of(leak.kind).is_nested()) continue;
    leak.kept_by = census.of(holding.site).kept_by;
    leak.module = census.of(holding.site).module;
  }
  sort_largest_first(leaks);
  return leaks;
}

std::vector<Leak> in_rows(std::vector<Leak> leaks) {
  std::vector<Leak> rows;
  std::unordered_map<std::string, std::size_t> places;
  for (Leak& leak : leaks) {
    if (!leak.is_split) leak.module.clear();
    const std::string part =
        leak.is_split ? leak.module + '\0' + frames_key(part_of_line(leak.frames, leak.stack)) : "";
    const auto [place, is_new] = places.try_emplace(row_key(leak) + part, rows.size());
    is_new ? rows.push_back(std::move(leak)) : add_leak(rows[place->second], leak);
  }
  sort_largest_first(rows);
  return rows;
}

}  // namespace

Bytes never_freed_bytes(const Holding& holding) {
  return holding.bytes + holding.dropped_bytes + holding.shutdown_bytes;
}

std::uint64_t never_freed_blocks(const Holding& holding) {
  return holding.blocks + holding.dropped_blocks + holding.shutdown_blocks;
}

double bytes_per_second(const Holding& holding) {
  // A shorter time says more about the clock's steps than about the program.
  constexpr double least_seconds = 1;
  return holding.seconds >= least_seconds
             ? static_cast<double>(holding.risen_bytes) / holding.seconds
             : 0;
}

// Where the environment doesn't tell, frequent frees show that the cache is off.
std::string cache_of(const SiteDescription& site, const Holding& holding) {
  const bool is_off = holding.frees_often && framework_named(site.framework).caches == nullptr;
  return is_off ? "" : cache_of(site, holding.where.kind);
}

Leak leak_of(const Holding& holding, const SiteDescription& site) {
  Leak leak{.bytes = never_freed_bytes(holding) + holding.released_bytes,
            .blocks = never_freed_blocks(holding) + holding.released_blocks,
            .growing = holding.growing || holding.released_blocks != 0,
            .frames = site.frames,
            .dropped_bytes = holding.dropped_bytes,
            .framework = cache_of(site, holding),
            .kind = holding.where.kind,
            .released_bytes = holding.released_bytes};
  if (leak.growing) leak.bytes_per_second = bytes_per_second(holding);
  return leak;
}

std::string site_key(const Leak& leak) {
  const std::string key = leak.is_only_cache() ? leak.framework : frames_key(leak.frames);
  return is_pool_kind(leak.kind) ? key : key + std::string{name_of(leak.kind)};
}

// One line, such as a call of a trainer, may make the weights as well as a leak.
std::string row_key(const Leak& leak) {
  return site_key(leak) + (leak.growing && traits_of(leak.kind).is_nested() ? "+" : "");
}

void sort_largest_first(std::vector<Leak>& leaks) {
  std::ranges::stable_sort(leaks, std::greater{}, &Leak::bytes);
}

std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe,
                          const Census& census) {
  return in_rows(leaks_of(holdings, describe, census));
}

std::vector<Leak> by_line_or_layer(const std::vector<Holding>& holdings,
                                   const DescribeSite& describe, const Census& census) {
  std::vector<Leak> leaks = leaks_of(holdings, describe, census);
  Bytes tensors = 0;
  std::unordered_map<std::string, Bytes> lines;
  for (const Leak& leak : leaks) {
    if (!traits_of(leak.kind).is_nested()) continue;
    tensors += leak.bytes;
    if (!leak.growing) lines[row_key(leak)] += leak.bytes;
  }
  for (Leak& leak : leaks) {
    leak.is_split = lines[row_key(leak)] > tensors / 2 &&
                    (!leak.module.empty() || !part_of_line(leak.frames, leak.stack).empty());
  }
  return in_rows(std::move(leaks));
}

}  // namespace cudapool
