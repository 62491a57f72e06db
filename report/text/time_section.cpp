// Did the pool help?
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "profile/verdicts/saving.hpp"
#include "report/text/sections.hpp"

namespace cudapool {

void show_time(const Report& report, Screen& screen) {
  if (report.pools.empty()) {
    if (report.replay_of.empty())
      screen.line("  The pool saved no time: it serves none of these calls.");
    return;
  }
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
  screen.line("  " + verdict_on_speed(report));
}

}  // namespace cudapool
