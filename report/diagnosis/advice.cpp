#include "report/diagnosis/advice.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "allocator/options/spelling.hpp"
#include "report/diagnosis/folding.hpp"
#include "report/diagnosis/frameworks.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {
namespace {

using Advice = std::vector<std::string>;

// Empty unless the time is worth a change of settings.
std::string notable_share(double seconds, const Report& report) {
  constexpr double least_share = 0.05;
  constexpr double least_seconds = 0.05;
  if (seconds < least_seconds || seconds < least_share * report.seconds) return "";
  // Times are summed over threads.
  const double share = seconds / std::max(seconds, report.seconds);
  return std::to_string(std::lround(100 * share)) + "% of the run";
}

void advise_on_waiting(const Report& report, const Options& options, Advice& advice) {
  // A few long waits are for work that the program would have had to wait for anyway.
  constexpr std::uint64_t least_frees = 100;
  const std::string share = notable_share(report.waiting_seconds, report);
  const bool frees_often =
      std::any_of(report.pools.begin(), report.pools.end(), [](const PoolReport& pool) {
        return pool.figures.kind == Kind::device && pool.figures.frees >= least_frees;
      });
  if (share.empty() || !frees_often || options.free == FreeMode::fence) return;
  advice.push_back("Try CUDAPOOL_FREE=fence: " + share + " was spent waiting in cudaFree.");
}

// A reserve is taken on every GPU, and serves only the kind of memory that is allocated first.
bool reserve_would_serve(const PoolReport& pool, Bytes bytes, const Report& report,
                         const Circumstances& circumstances) {
  const Kind rival = pool.figures.kind == Kind::device ? Kind::async : Kind::device;
  const auto has_room = [&](const auto& gpu) { return bytes <= gpu.second; };
  const auto is_rival = [&](const PoolReport& other) {
    return other.device == pool.device && other.figures.kind == rival;
  };
  return pool.figures.failures == 0 && circumstances.room.contains(pool.device) &&
         std::all_of(circumstances.room.begin(), circumstances.room.end(), has_room) &&
         std::none_of(report.pools.begin(), report.pools.end(), is_rival);
}

void advise_on_driver_time(const Report& report, const Options& options,
                           const Circumstances& circumstances, Advice& advice) {
  constexpr std::uint64_t least_returns = 20;
  const PoolReport& pool = *std::max_element(
      report.pools.begin(), report.pools.end(), [](const PoolReport& a, const PoolReport& b) {
        return a.figures.driver_seconds < b.figures.driver_seconds;
      });
  const Figures& figures = pool.figures;
  const std::string share = notable_share(figures.driver_seconds, report);
  // Memory that was taken once and kept costs the same with any setting.
  if (!circumstances.can_pool || share.empty() || figures.driver_frees < least_returns ||
      figures.kind == Kind::managed)
    return;
  const bool pooled = traits_of(figures.kind).is_pooled(options.pools);
  const std::string why = ": " + share + " was spent in the driver's allocator.";
  const Bytes needed = round_up(figures.peak_live_bytes + figures.peak_live_bytes / 8, 64_MiB);
  if (!pooled) {
    advice.push_back("Add " + std::string{name_of(figures.kind)} + " to CUDAPOOL_POOLS" + why);
  } else if (figures.kind == Kind::pinned) {
    // Pinned memory can't be swapped, so the host must keep enough of the other sort.
    const bool is_too_small = circumstances.pinned_cache_bytes < figures.peak_live_bytes;
    if (!is_too_small || needed > circumstances.host_bytes / 2) return;
    advice.push_back("Try CUDAPOOL_PINNED_CACHE=" + spell_size(needed) + why);
  } else if (options.size.basis == Amount::Basis::bytes && options.size.bytes < needed &&
             reserve_would_serve(pool, needed, report, circumstances)) {
    advice.push_back("Try CUDAPOOL_SIZE=" + spell_size(needed) + why);
  }
}

// Gives whether it did.
bool advise_on_backing(const Report& report, const Options& options, Advice& advice) {
  // Pages hold a sixteenth more than is live, so under a third the gain is not worth the risk.
  constexpr Bytes least_waste = 256_MiB;
  constexpr Bytes least_share = 3;
  if (options.backing == BackingChoice::pages || !options.pools.device) return false;
  const bool has_reserve = !options.size.is_zero();
  for (const PoolReport& pool : report.pools) {
    const Figures& figures = pool.figures;
    const Bytes waste = minus_or_zero(figures.peak_reserved_bytes, figures.peak_live_bytes);
    if (figures.kind != Kind::device || has_reserve || options.cache ||
        waste < std::max(least_waste, figures.peak_live_bytes / least_share)) {
      continue;
    }
    advice.push_back("Try CUDAPOOL_BACKING=pages: the pool held " + format_bytes(waste) +
                     " more than was ever live, and nothing was exported.");
    return true;
  }
  return false;
}

void advise_on_frameworks(const Report& report, const Circumstances& circumstances,
                          Advice& advice) {
  const Figures sum = sum_of_pools(report);
  for (const auto* sites : {&report.leaks, &report.peak_sites}) {
    const auto block = std::ranges::find_if(*sites, &Leak::preallocation);
    if (block == sites->end()) continue;
    advice.push_back("JAX took " + format_bytes(block->bytes) +
                     " at its start, whatever it needs; XLA_PYTHON_CLIENT_PREALLOCATE=false makes "
                     "it take only that.");
    break;
  }
  std::set<std::string> advised;
  for (const Leak& leak : report.leaks) {
    if (leak.framework.empty() || !is_pool_kind(leak.kind)) continue;
    if (leak.framework == "PyTorch" && !report.frameworks.empty()) continue;
    if (!advised.insert(leak.framework).second) continue;
    // With no cache PyTorch would call cudaMalloc in the capture, which is forbidden.
    if (leak.framework == "PyTorch" && circumstances.captures_graphs) continue;
    // CuPy's switch can't be seen, but its pool seldom frees.
    if (leak.framework == "CuPy" && 2 * sum.frees > sum.allocations) continue;
    advice.push_back(leak.framework + "'s own cache hides its allocations from the pool; " +
                     std::string{cache_switch_of(leak.framework)} + " turns it off.");
  }
}

void advise_on_sites(const Report& report, const Options& options, Advice& advice) {
  const Bytes leaked = leaked_bytes(report);
  if (leaked < 1_MiB || report.leaks.empty()) return;
  if (options.stacks != Stacks::all && 2 * untraced_bytes(report) > leaked) {
    advice.emplace_back("Try CUDAPOOL_STACKS=all: most of what was not freed has no call site.");
  }
  const Leak& largest = report.leaks.front();
  if (largest.growing && largest.framework.empty() && lacks_only_lines(largest.frames)) {
    advice.emplace_back("Build with -g to see the file and line of the site that keeps growing.");
  }
}

}  // namespace

std::vector<std::string> advise(const Report& report, const Options& options,
                                const Circumstances& circumstances) {
  Advice advice;
  if (!holds_anything(report)) return advice;
  if (report.last_failure && report.last_failure->verdict == "fragmentation") {
    const std::string& cure = report.last_failure->cure;
    advice.push_back(
        cure.empty()
            ? "Allocate long-lived blocks first, so that they don't strand the memory between them."
            : "Try " + cure + ": PyTorch's cache was too fragmented for a tensor.");
  }
  if (circumstances.can_fence) advise_on_waiting(report, options, advice);
  // Pages spare the driver too, and a reserve would hold what they save.
  const bool has_pages = circumstances.can_use_pages && advise_on_backing(report, options, advice);
  if (!has_pages && !report.pools.empty())
    advise_on_driver_time(report, options, circumstances, advice);
  advise_on_frameworks(report, circumstances, advice);
  advise_on_sites(report, options, advice);
  return advice;
}

}  // namespace cudapool
