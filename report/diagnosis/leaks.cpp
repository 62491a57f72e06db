#include "report/diagnosis/leaks.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "report/site_names.hpp"
#include "report/totals.hpp"

namespace cudapool {
namespace {

constexpr std::size_t most_leaks = 200;
constexpr std::size_t most_peak_sites = 20;

void sort_largest_first(std::vector<Leak>& leaks) {
  std::stable_sort(leaks.begin(), leaks.end(),
                   [](const Leak& a, const Leak& b) { return a.bytes > b.bytes; });
}

// A framework also makes streams, graphs and modules, and those are no part of its cache.
std::string cache_of(const SiteDescription& site, Kind kind) {
  return is_pool_kind(kind) || kind == Kind::mapped ? site.framework : "";
}

// Each kind of block that is a leak with or without a site, and how much of it was never freed.
// Mapped memory with no site may be a framework's cache, and the other kinds must be seen to grow.
std::map<Kind, Leak> never_freed_by_kind(const Report& report) {
  std::map<Kind, Leak> kinds;
  const auto add = [&](const Figures& figures) {
    add_leak(kinds[figures.kind], {.bytes = figures.live_bytes + figures.dropped_bytes,
                                   .blocks = figures.live_blocks + figures.dropped_blocks,
                                   .frames = {},
                                   .dropped_bytes = figures.dropped_bytes});
  };
  for (const PoolReport& pool : report.pools) add(pool.figures);
  for (const GpuReport& gpu : report.gpus) {
    for (const ObjectReport& objects : gpu.objects) {
      if (objects.figures.kind == Kind::array) add(objects.figures);
    }
  }
  return kinds;
}

// One entry for all blocks with no site, under the kind that has the most.
Leak untraced_leak(const Report& report, const std::vector<Holding>& holdings) {
  std::map<Kind, Leak> kinds = never_freed_by_kind(report);
  for (const Holding& holding : holdings) {
    const auto found = kinds.find(holding.where.kind);
    if (found == kinds.end()) continue;
    Leak& rest = found->second;
    rest.bytes = minus_or_zero(rest.bytes, holding.bytes + holding.dropped_bytes);
    rest.blocks = minus_or_zero(rest.blocks, holding.blocks + holding.dropped_blocks);
    rest.dropped_bytes = minus_or_zero(rest.dropped_bytes, holding.dropped_bytes);
  }
  Leak sum;
  Bytes most = 0;
  for (const auto& [kind, rest] : kinds) {
    add_leak(sum, rest);
    if (rest.bytes > std::exchange(most, std::max(most, rest.bytes))) sum.kind = kind;
  }
  return sum;
}

// Those of the pool with the highest peak, and the large ones among all else on the fullest card.
std::vector<Holding> holdings_at_peak(const Report& report, const SiteLedger& ledger) {
  constexpr Bytes least_share = 20;
  std::vector<Holding> holdings;
  if (!report.pools.empty()) {
    const PoolReport& largest = *std::ranges::max_element(
        report.pools, {}, [](const PoolReport& pool) { return pool.figures.peak_live_bytes; });
    holdings = ledger.at_peak({largest.device, largest.figures.kind});
  }
  if (report.gpus.empty()) return holdings;
  const GpuReport& fullest = *std::ranges::max_element(
      report.gpus, {}, [](const GpuReport& gpu) { return gpu.parts.total(); });
  for (const Holding& holding : ledger.at_card_peak(fullest.device)) {
    const Kind kind = holding.where.kind;
    // Reading the symbols of each of a framework's many modules would take long.
    const bool is_large = holding.bytes >= std::max(fullest.parts.total() / least_share, 16_MiB);
    if (!is_pool_kind(kind) && (is_large || !traits_of(kind).measured)) holdings.push_back(holding);
  }
  return holdings;
}

}  // namespace

std::string site_key(const std::string& framework, const std::vector<Frame>& frames, Kind kind) {
  const std::string key = framework.empty() ? frames_key(frames) : framework;
  return is_pool_kind(kind) ? key : key + std::string{name_of(kind)};
}

std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe) {
  // A shorter time says more about the clock's steps than about the program.
  constexpr double least_seconds = 1;
  std::vector<Leak> leaks;
  std::unordered_map<std::string, std::size_t> places;
  for (const Holding& holding : holdings) {
    const SiteDescription& site = describe(holding.site);
    const auto [place, is_new] = places.try_emplace(
        site_key(cache_of(site, holding.where.kind), site.frames, holding.where.kind),
        leaks.size());
    Leak more;
    more.bytes = holding.bytes + holding.dropped_bytes;
    more.blocks = holding.blocks + holding.dropped_blocks;
    more.dropped_bytes = holding.dropped_bytes;
    more.growing = holding.growing;
    if (holding.growing && holding.seconds >= least_seconds) {
      more.bytes_per_second = static_cast<double>(more.bytes) / holding.seconds;
    }
    if (is_new) {
      leaks.emplace_back().frames = site.frames;
      leaks.back().framework = cache_of(site, holding.where.kind);
      leaks.back().kind = holding.where.kind;
    }
    add_leak(leaks[place->second], more);
  }
  sort_largest_first(leaks);
  return leaks;
}

void add_leaks(Report& report, const SiteLedger& ledger, Moment now, const DescribeSite& describe) {
  const std::vector<Holding> holdings = ledger.holdings(now);
  const Leak arrays = never_freed_by_kind(report)[Kind::array];
  report.object_leak_bytes = arrays.bytes;
  report.object_leaks = arrays.blocks;

  std::vector<Holding> shown;
  for (const Holding& holding : holdings) {
    const Kind kind = holding.where.kind;
    if (traits_of(kind).leaks != Leaks::if_kept && !holding.growing) continue;
    const SiteDescription& site = describe(holding.site);
    const Bytes bytes = holding.bytes + holding.dropped_bytes;
    const std::uint64_t blocks = holding.blocks + holding.dropped_blocks;
    const bool counts = is_pool_kind(kind) || cache_of(site, kind).empty();
    if (counts && !is_pool_kind(kind) && kind != Kind::array) {
      report.object_leak_bytes += bytes;
      report.object_leaks += blocks;
    }
    if (!site.suppressed) {
      shown.push_back(holding);
    } else if (counts) {
      report.suppressed_bytes += bytes;
      report.suppressed_blocks += blocks;
    }
  }
  report.leaks = by_line(shown, describe);
  report.leaks.resize(std::min(report.leaks.size(), most_leaks));
  if (const Leak untraced = untraced_leak(report, holdings);
      untraced.bytes != 0 && untraced.blocks != 0) {
    report.leaks.push_back(untraced);
    sort_largest_first(report.leaks);
  }
  report.peak_sites = by_line(holdings_at_peak(report, ledger), describe);
  report.peak_sites.resize(std::min(report.peak_sites.size(), most_peak_sites));
}

bool Memory::holds(Where other) const {
  const KindTraits& theirs = traits_of(other.kind);
  if (!traits_of(where.kind).on_card()) return other.kind == where.kind;
  return theirs.on_card() && other.device == where.device && (theirs.limited || !within_limit);
}

Census take_census(const std::vector<Holding>& holdings, Memory memory, Bytes live_bytes,
                   std::uint64_t live_blocks, const DescribeSite& describe) {
  Census census;
  Bytes untraced = live_bytes;
  Bytes cycling = 0;
  std::uint64_t blocks = 0;
  std::uint64_t growing_blocks = 0;
  for (Holding holding : holdings) {
    if (holding.blocks == 0 || !memory.holds(holding.where)) continue;
    holding.dropped_bytes = holding.dropped_blocks = 0;
    untraced = minus_or_zero(untraced, holding.bytes);
    blocks += holding.blocks;
    const bool is_minor = traits_of(holding.where.kind).measured && holding.bytes < 16_MiB;
    if (!is_minor || holding.growing) census.holdings.push_back(holding);
    if (!holding.growing) continue;
    const SiteDescription& site = describe(holding.site);
    if (site.suppressed || !cache_of(site, holding.where.kind).empty()) continue;
    growing_blocks += holding.blocks;
    census.growing_bytes += holding.bytes;
    census.step_bytes += holding.bytes / holding.blocks;
    if (holding.in_cycles) cycling += holding.bytes;
  }
  census.in_cycles = 2 * cycling > census.growing_bytes;
  if (blocks != 0) census.growing_bytes += untraced / blocks * growing_blocks;
  if (untraced != 0 && live_blocks > blocks) {
    const Kind plain = is_pool_kind(memory.where.kind) ? memory.where.kind : Kind::device;
    census.holdings.push_back(
        {SiteId::none, {memory.where.device, plain}, untraced, live_blocks - blocks});
  }
  return census;
}

}  // namespace cudapool
