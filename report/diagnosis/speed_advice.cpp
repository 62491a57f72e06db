#include "report/diagnosis/speed_advice.hpp"

#include <algorithm>
#include <cmath>

#include "allocator/options/spelling.hpp"
#include "report/totals.hpp"

namespace cudapool {
namespace {

struct Change {
  std::string what;
  std::string why;
  double seconds = 0;
};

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

// Memory that was taken once and kept costs the same with any setting.
double share_taken_again(const Figures& figures) {
  constexpr std::uint64_t least_returns = 20;
  if (figures.driver_frees < least_returns) return 0;
  const Bytes again = minus_or_zero(figures.acquired_bytes, figures.peak_reserved_bytes);
  return static_cast<double>(again) /
         static_cast<double>(std::max<Bytes>(figures.acquired_bytes, 1));
}

Change pooling(const Figures& figures, const Circumstances& circumstances) {
  const double share = share_taken_again(figures);
  const std::string what = "Add " + std::string{name_of(figures.kind)} + " to CUDAPOOL_POOLS";
  if (figures.kind == Kind::managed) {
    // Pages that end on the host may take as long to move back as new ones take to make.
    const double on_card =
        static_cast<double>(std::min(circumstances.managed_frees_on_card, figures.frees)) /
        static_cast<double>(std::max<std::uint64_t>(figures.frees, 1));
    return {what, "and page faults besides", on_card * share * figures.driver_seconds};
  }
  // The time of other frees includes their waits, which a pool has too.
  return {what, "in the driver's allocator", share * figures.acquiring_seconds};
}

Change keeping_more(const PoolReport& pool, const Report& report, const Options& options,
                    const Circumstances& circumstances, bool may_reserve) {
  const Figures& figures = pool.figures;
  const Bytes needed = round_up(figures.peak_live_bytes + figures.peak_live_bytes / 8, 64_MiB);
  const auto setting = [&](const std::string& name) {
    return Change{"Try " + name + "=" + spell_size(needed), "in the driver's allocator",
                  share_taken_again(figures) * figures.driver_seconds};
  };
  if (figures.kind == Kind::pinned) {
    // Pinned memory can't be swapped, so the host must keep enough of the other sort.
    const bool is_too_small = circumstances.pinned_cache_bytes < figures.peak_live_bytes;
    return is_too_small && needed <= circumstances.host_bytes / 2 ? setting("CUDAPOOL_PINNED_CACHE")
                                                                  : Change{};
  }
  const bool can_grow = may_reserve && traits_of(figures.kind).on_card() &&
                        options.size.basis == Amount::Basis::bytes && options.size.bytes < needed;
  return can_grow && reserve_would_serve(pool, needed, report, circumstances)
             ? setting("CUDAPOOL_SIZE")
             : Change{};
}

}  // namespace

std::optional<std::string> advise_on_speed(const Report& report, const Options& options,
                                           const Circumstances& circumstances, bool may_reserve) {
  if (!circumstances.can_pool) return std::nullopt;
  Change best;
  if (circumstances.can_fence && options.pools.device && options.free != FreeMode::fence) {
    best = {"Try CUDAPOOL_FREE=fence", "for which the GPU stood idle after a wait in cudaFree",
            seconds_fence_would_save(circumstances.waits)};
  }
  for (const PoolReport& pool : report.pools) {
    Change change = traits_of(pool.figures.kind).is_pooled(options.pools)
                        ? keeping_more(pool, report, options, circumstances, may_reserve)
                        : pooling(pool.figures, circumstances);
    if (change.seconds > best.seconds) best = std::move(change);
  }

  constexpr double least_share = 0.05;
  constexpr double least_seconds = 0.05;
  if (best.seconds < std::max(least_seconds, least_share * report.seconds)) return std::nullopt;
  // Times are summed over threads.
  const double share = best.seconds / std::max(best.seconds, report.seconds);
  return best.what + ": it would save about " + std::to_string(std::lround(100 * share)) +
         "% of the run, " + best.why + ".";
}

}  // namespace cudapool
