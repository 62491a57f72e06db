// Did the pool help?
#include "report/sections.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {

void show_time(const Report& report, Screen& screen) {
  if (report.pools.empty()) return;
  if (!report.replay_of.empty()) {
    const Figures sum = sum_of_pools(report);
    return screen.line("  Replayed from this " + report.replay_of + ": " +
                       counted(sum.driver_allocations, "driver allocation") + " and " +
                       counted(sum.driver_frees, "driver free"));
  }
  if (report.watching_only) {
    const Figures sum = sum_of_pools(report);
    std::string line = "  Time: with no pool, the driver's allocator took " +
                       format_seconds(sum.driver_seconds) + " in " +
                       counted(sum.driver_allocations + sum.driver_frees, "call");
    if (report.seconds > 0)
      line += " (" + format_share(sum.driver_seconds / report.seconds) + " of the run)";
    return screen.line(line);
  }
  std::string line = "  Time: " + format_seconds(report.allocating_seconds) + " allocating, " +
                     format_seconds(report.waiting_seconds) + " waiting for the GPU in cudaFree";
  if (const double avoided = estimate_avoided_seconds(report); avoided > 0)
    line += "; an estimated " + format_seconds(avoided) + " of driver calls avoided";
  screen.line(line);
}

}  // namespace cudapool
