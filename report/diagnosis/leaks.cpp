#include "report/diagnosis/leaks.hpp"

#include <algorithm>
#include <unordered_map>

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

bool shares_memory(Where a, Where b) {
  const auto on_card = [](Kind kind) { return traits_of(kind).on_card(); };
  return on_card(a.kind) ? on_card(b.kind) && a.device == b.device : a.kind == b.kind;
}

}  // namespace

std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe) {
  // A shorter time says more about the clock's steps than about the program.
  constexpr double least_seconds = 1;
  std::vector<Leak> leaks;
  std::unordered_map<std::string, std::size_t> places;
  for (const Holding& holding : holdings) {
    const SiteDescription& site = describe(holding.site);
    const bool is_cache = !site.framework.empty();
    const auto [place, is_new] =
        places.try_emplace(is_cache ? site.framework : frames_key(site.frames), leaks.size());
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
      leaks.back().framework = site.framework;
    }
    add_leak(leaks[place->second], more);
  }
  sort_largest_first(leaks);
  return leaks;
}

void add_leaks(Report& report, const SiteLedger& ledger, Moment now, const DescribeSite& describe) {
  if (report.pools.empty()) return;
  const Figures sum = sum_of_pools(report);
  Leak untraced;
  untraced.bytes = sum.live_bytes + sum.dropped_bytes;
  untraced.blocks = sum.live_blocks + sum.dropped_blocks;
  untraced.dropped_bytes = sum.dropped_bytes;

  std::vector<Holding> shown;
  for (const Holding& holding : ledger.holdings(now)) {
    const Bytes bytes = holding.bytes + holding.dropped_bytes;
    const std::uint64_t blocks = holding.blocks + holding.dropped_blocks;
    untraced.bytes = minus_or_zero(untraced.bytes, bytes);
    untraced.blocks = minus_or_zero(untraced.blocks, blocks);
    untraced.dropped_bytes = minus_or_zero(untraced.dropped_bytes, holding.dropped_bytes);
    if (describe(holding.site).suppressed) {
      report.suppressed_bytes += bytes;
      report.suppressed_blocks += blocks;
    } else {
      shown.push_back(holding);
    }
  }
  report.leaks = by_line(shown, describe);
  report.leaks.resize(std::min(report.leaks.size(), most_leaks));
  if (untraced.bytes != 0 && untraced.blocks != 0) {
    report.leaks.push_back(untraced);
    sort_largest_first(report.leaks);
  }

  const PoolReport& largest = *std::max_element(
      report.pools.begin(), report.pools.end(), [](const PoolReport& a, const PoolReport& b) {
        return a.figures.peak_live_bytes < b.figures.peak_live_bytes;
      });
  report.peak_sites = by_line(ledger.at_peak({largest.device, largest.figures.kind}), describe);
  report.peak_sites.resize(std::min(report.peak_sites.size(), most_peak_sites));
}

Census take_census(const std::vector<Holding>& holdings, Where where, Bytes live_bytes,
                   std::uint64_t live_blocks, const DescribeSite& describe) {
  Census census;
  Bytes untraced = live_bytes;
  Bytes cycling = 0;
  std::uint64_t blocks = 0;
  std::uint64_t growing_blocks = 0;
  for (Holding holding : holdings) {
    if (holding.blocks == 0 || !shares_memory(where, holding.where)) continue;
    holding.dropped_bytes = holding.dropped_blocks = 0;
    census.holdings.push_back(holding);
    untraced = minus_or_zero(untraced, holding.bytes);
    blocks += holding.blocks;
    if (!holding.growing) continue;
    const SiteDescription& site = describe(holding.site);
    if (site.suppressed || !site.framework.empty()) continue;
    growing_blocks += holding.blocks;
    census.growing_bytes += holding.bytes;
    census.step_bytes += holding.bytes / holding.blocks;
    if (holding.in_cycles) cycling += holding.bytes;
  }
  census.in_cycles = 2 * cycling > census.growing_bytes;
  if (blocks != 0) census.growing_bytes += untraced / blocks * growing_blocks;
  if (untraced != 0 && live_blocks > blocks) {
    census.holdings.push_back({SiteId::none, where, untraced, live_blocks - blocks});
  }
  return census;
}

}  // namespace cudapool
