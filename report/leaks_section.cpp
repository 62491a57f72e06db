// Which sites held the memory at the peak, what was never freed, and which frees were refused.
#include <algorithm>

#include "report/sections.hpp"
#include "report/site_names.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {

std::string in_column(const std::string& text) {
  constexpr std::size_t width = 10;
  return std::string(2 + minus_or_zero(width, text.size()), ' ') + text;
}

std::string leak_line(const Leak& leak) {
  const bool is_cache = !leak.framework.empty();
  return in_column(format_bytes(leak.bytes)) +
         in_column(counted(leak.blocks, traits_of(leak.kind).noun)) + "  " +
         (is_cache ? "held by " + leak.framework + "'s own cache" : site_name(leak.frames)) +
         (leak.growing ? ", growing" : "");
}

void show_leak_sites(const std::vector<Leak>& leaks, Screen& screen, std::size_t most_sites) {
  for (std::size_t index = 0; index < std::min(leaks.size(), most_sites); ++index)
    screen.line(leak_line(leaks[index]));
  if (leaks.size() > most_sites)
    screen.line("    and " + counted(leaks.size() - most_sites, "smaller site"));
}

void show_peak_sites(const Report& report, Screen& screen) {
  constexpr std::size_t most_sites = 3;
  Bytes peak = 0;
  for (const PoolReport& pool : report.pools) peak = std::max(peak, pool.figures.peak_live_bytes);
  for (const Leak& site : report.peak_sites) peak = std::max(peak, site.bytes);
  // When most of the peak is still there, the next section names the same sites.
  if (report.peak_sites.empty() || leaked_bytes(report) > peak / 2) return;
  screen.line("  Held the most at the peak:");
  for (std::size_t index = 0; index < std::min(report.peak_sites.size(), most_sites); ++index)
    screen.line(leak_line(report.peak_sites[index]));
}

void show_leaks(const Report& report, Screen& screen) {
  if (!holds_anything(report)) return;
  const Figures sum = sum_of_pools(report);
  std::string line = report.complete ? "  Never freed: " : "  Not yet freed: ";
  const std::string suppressed = report.suppressed_blocks != 0
                                     ? "; " + format_bytes(report.suppressed_bytes) + " suppressed"
                                     : "";
  const std::uint64_t blocks = leaked_blocks(report);
  if (blocks == 0) return screen.line(line + "nothing" + suppressed);

  line += format_bytes(leaked_bytes(report)) + " in " + counted(blocks, "block");
  if (sum.dropped_blocks != 0)
    line += " (" + format_bytes(sum.dropped_bytes) + " of it ended with its context)";
  double rate = 0;
  for (const Leak& leak : report.leaks) rate += leak.bytes_per_second;
  if (rate > 0) line += ", growing by " + format_rate(rate);
  if (untraced_bytes(report) != 0)
    line += "; " + format_share(share_with_site(report)) + " of the bytes have a site";
  screen.line(line + suppressed, report.complete ? Screen::Tone::alert : Screen::Tone::plain);
  show_leak_sites(report.leaks, screen);
}

std::string bad_free_line(const BadFree& bad) {
  return bad.problem + ", at " + site_name(bad.frames) +
         (bad.allocated_at.empty() ? "" : "; allocated at " + site_name(bad.allocated_at));
}

void show_bad_frees(const Report& report, Screen& screen) {
  constexpr std::size_t most_sites = 3;
  for (std::size_t index = 0; index < std::min(report.bad_frees.size(), most_sites); ++index) {
    const BadFree& bad = report.bad_frees[index];
    screen.line("  Refused " + counted(bad.count, "time") + ": " + bad_free_line(bad),
                Screen::Tone::alert);
  }
  if (report.bad_frees.size() > most_sites)
    screen.line("    and bad frees at " +
                counted(report.bad_frees.size() - most_sites, "more site"));
}

}  // namespace cudapool
