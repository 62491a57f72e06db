// How fragmented the largest pool was, at its peak and at the end.
#include <algorithm>
#include <cmath>

#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "report/text/sections.hpp"

namespace cudapool {
namespace {

std::string describe_holes(const Fragmentation& moment) {
  if (moment.idle_bytes == 0) return "nothing idle";
  std::string text = format_bytes(moment.idle_bytes) + " idle";
  if (moment.holes != 0) text += " in " + counted(moment.holes, "hole");
  if (moment.holes > 1) text += ", the largest " + format_bytes(moment.largest_hole_bytes);
  text += " (fragmentation " + std::to_string(std::lround(100 * moment.fragmentation())) + "%)";
  if (moment.stranded_bytes != 0) text += ", " + format_bytes(moment.stranded_bytes) + " stranded";
  return text;
}

}  // namespace

std::string drawn_map(std::string_view map, TextStyle style) {
  constexpr std::size_t most_cells = 128;
  std::string drawn;
  for (const char cell : map.substr(0, most_cells)) {
    const char* shade = cell == '#' ? "█" : cell == '+' ? "▓" : cell == '.' ? "░" : nullptr;
    drawn += style.unicode && shade != nullptr ? std::string(shade) : std::string(1, cell);
  }
  return drawn;
}

void show_fragmentation(const Report& report, Screen& screen) {
  // The pool's holes say nothing of those in a framework's cache.
  if (!report.frameworks.empty() && share_from_cache(sum_of_pools(report)) < 0.5) return;
  if (report.watching_only || report.pools.empty()) return;
  // Managed blocks stay whole, so they have no holes to show.
  const auto weight = [](const PoolReport& pool) {
    return std::pair{!traits_of(pool.figures.kind).migrates(), pool.figures.peak_live_bytes};
  };
  const PoolReport& pool = *std::max_element(
      report.pools.begin(), report.pools.end(),
      [&](const PoolReport& a, const PoolReport& b) { return weight(a) < weight(b); });
  if (traits_of(pool.figures.kind).migrates()) return;

  const bool several_gpus = report.pools.front().device != report.pools.back().device;
  const std::string which =
      report.pools.size() > 1 ? " (" + pool_name(pool, several_gpus) + ")" : "";
  const auto show = [&](const std::string& when, const Fragmentation& moment, bool with_map) {
    screen.line("  " + when + which + ": " + describe_holes(moment));
    if (with_map && !moment.map.empty())
      screen.line("    " + drawn_map(moment.map, screen.style()));
  };
  show("At the peak", pool.figures.at_peak, true);
  const Fragmentation& last = pool.figures.at_exit;
  show(report.complete ? "At exit" : "Now", last, last.stranded_bytes != 0);
}

}  // namespace cudapool
