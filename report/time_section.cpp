// Did the pool help?
#include "report/sections.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {

namespace {

std::string sentence_on_speed(const Report& report) {
  // Less than this is lost in the spread between two runs.
  constexpr double least_share = 0.01;
  constexpr double least_share_to_gain_from = 0.05;
  const double saved = estimate_avoided_seconds(report);
  if (saved > least_share * report.seconds) {
    return "The pool saved about " + format_seconds(saved) + " in the driver's allocator.";
  }
  if (!report.frameworks.empty() && share_from_cache(sum_of_pools(report)) < 0.5) {
    return "The pool saved no time: PyTorch has its own cache.";
  }
  const std::string spent = format_seconds(report.allocating_seconds);
  if (report.allocating_seconds < least_share_to_gain_from * report.seconds) {
    return "This program spends too little time allocating (" + spent + ") to gain from a pool.";
  }
  return "The pool saved no time, though this program spent " + spent + " allocating.";
}

}  // namespace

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
  screen.line("  " + sentence_on_speed(report));
}

}  // namespace cudapool
