// Which sites held the memory at the peak, what was never freed, and which frees were refused.
#include <algorithm>
#include <functional>
#include <ranges>

#include "allocator/options/printable.hpp"
#include "profile/findings/site_names.hpp"
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "profile/sites/folding.hpp"
#include "profile/verdicts/health.hpp"
#include "report/text/sections.hpp"

namespace cudapool {

std::string in_column(const std::string& text) {
  constexpr std::size_t width = 10;
  return std::string(2 + minus_or_zero(width, text.size()), ' ') + text;
}

std::string leak_line(const Leak& leak) {
  const std::string cache = "held by " + leak.framework + "'s own cache";
  std::string where = leak.is_only_cache() ? cache : site_name(leak.frames);
  if (leak.is_split && !leak.frames.empty()) {
    where = (leak.module.empty() ? "" : printable(leak.module, 60) + ": ") +
            site_name(with_part_of_line(leak.frames, leak.stack));
  }
  if (leak.preallocation) {
    where = leak.framework + "'s preallocation";
  } else if (!leak.framework.empty() && !leak.is_only_cache()) {
    where += ", through " + leak.framework + "'s cache";
  }
  return in_column(format_bytes(leak.bytes)) +
         in_column(leak.blocks != 0 ? counted(leak.blocks, label_of(leak.kind).noun) : "") + "  " +
         where + (leak.growing ? ", growing" : "") +
         (leak.released_bytes != 0 ? ", freed at the end" : "");
}

void show_keepers(const Leak& leak, Screen& screen) {
  constexpr std::size_t most_keepers = 2;
  constexpr Bytes least_share = 5;
  for (const Keeper& keeper : leak.kept_by | std::views::take(most_keepers)) {
    if (keeper.bytes >= leak.kept_by.front().bytes / least_share)
      screen.line(in_column("") + "  kept by " + printable(keeper.path, 200));
  }
}

void show_leak_sites(const std::vector<Leak>& leaks, Screen& screen, std::size_t most_sites) {
  for (const Leak& leak : leaks | std::views::take(most_sites)) {
    screen.line(leak_line(leak));
    if (leak.growing) show_keepers(leak, screen);
  }
  if (leaks.size() > most_sites)
    screen.line("    and " + counted(leaks.size() - most_sites, "smaller site"));
}

bool is_minor(const Leak& site, Bytes whole) {
  constexpr Bytes tiny_share = 100;
  constexpr Bytes library_share = 10;
  const bool is_overhead = !leaks_if_kept(site.kind) ||
                           (!site.frames.empty() && is_vendor_module(site.frames.front().module));
  return !site.growing &&
         site.bytes < (is_overhead ? std::max(whole / library_share, most_library_overhead)
                                   : whole / tiny_share);
}

void show_main_sites(const std::vector<Leak>& sites, Bytes whole, std::size_t most_sites,
                     bool with_keepers, Screen& screen) {
  std::size_t shown = 0;
  Bytes rest = 0;
  for (const Leak& site : sites) {
    if (shown < most_sites && !is_minor(site, whole)) {
      screen.line(leak_line(site));
      if (site.growing || (with_keepers && shown == 0)) show_keepers(site, screen);
      ++shown;
    } else {
      rest += site.bytes;
    }
  }
  if (shown < sites.size())
    screen.line("    and " + format_bytes(rest) + " at " +
                counted(sites.size() - shown, shown == most_sites ? "more site" : "minor site"));
}

void show_health(const Report& report, Screen& screen) {
  if (!is_healthy(report, report, report.settings)) return;
  screen.line(std::string{"  Healthy"} + (report.complete ? "" : " so far") +
              ": no site grew from step to step, and the memory sufficed.");
}

void show_peak_sites(const Report& report, Screen& screen) {
  constexpr std::size_t most_sites = 3;
  Bytes peak = 0;
  for (const PoolReport& pool : report.pools) peak = std::max(peak, pool.figures.peak_live_bytes);
  for (const FrameworkReport& tensors : report.frameworks)
    peak = std::max(peak, tensors.figures.peak_live_bytes);
  for (const Leak& site : report.peak_sites) peak = std::max(peak, site.bytes);
  // When most of the peak is still there, the leaks name the same sites.
  Bytes listed = 0;
  for (const Leak& leak : report.leaks) listed += leak.bytes;
  if (report.peak_sites.empty() || std::max(listed, leaked_bytes(report)) > peak / 2) return;
  screen.line("  Held the most at the peak:");
  for (std::size_t index = 0; index < std::min(report.peak_sites.size(), most_sites); ++index)
    screen.line(leak_line(report.peak_sites[index]));
}

namespace {

// What a total over these sites counts.
std::string_view noun_of(const std::vector<Leak>& leaks) {
  const std::string_view noun = label_of(leaks.empty() ? Kind::device : leaks.front().kind).noun;
  const auto has_it = [&](const Leak& leak) { return label_of(leak.kind).noun == noun; };
  return std::ranges::all_of(leaks, has_it) ? noun : "allocation";
}

// A Python program frees little before it ends, so what grew is set apart from what it only kept.
void show_growth(const std::vector<Leak>& growing, Bytes bytes, Screen& screen) {
  Leak sum;
  for (const Leak& leak : growing) add_leak(sum, leak);
  const std::string count = sum.bytes < bytes ? " in more than " : " in ";
  screen.line("  Kept growing: " + format_bytes(bytes) + count +
                  counted(sum.blocks, noun_of(growing)) +
                  (sum.bytes_per_second > 0 ? ", by " + format_rate(sum.bytes_per_second) : ""),
              Screen::Tone::alert);
  show_leak_sites(growing, screen);
}

}  // namespace

void show_leaks(const Report& report, Screen& screen) {
  if (!holds_anything(report)) return;
  std::vector<Leak> listed = report.leaks;
  const auto grows_in_python = [](const Leak& leak) {
    return leak.growing && has_python(leak.frames);
  };
  const bool sets_growth_apart = std::ranges::any_of(listed, grows_in_python);
  const bool includes_growth =
      sets_growth_apart && std::ranges::any_of(listed, [](const Leak& leak) {
        return leak.growing && leak.released_bytes == 0;
      });
  if (sets_growth_apart) {
    const auto rest =
        std::stable_partition(listed.begin(), listed.end(), std::mem_fn(&Leak::growing));
    show_growth({listed.begin(), rest}, growing_bytes(report), screen);
    listed.erase(listed.begin(), rest);
  }
  const std::size_t most_sites = sets_growth_apart ? 2 : 5;
  const Figures sum = sum_of_pools(report);
  // A job keeps its weights and its optimiser to the end, and that is no fault.
  const bool keeps_a_model = !report.frameworks.empty();
  std::string line = "  Not yet freed: ";
  if (report.complete) line = keeps_a_model ? "  Held at the end: " : "  Never freed: ";
  const std::string suppressed = report.suppressed_blocks != 0
                                     ? "; " + format_bytes(report.suppressed_bytes) + " suppressed"
                                     : "";
  const std::uint64_t blocks = leaked_blocks(report);
  if (blocks == 0) {
    screen.line(line + "nothing" + suppressed);
    return show_leak_sites(listed, screen, most_sites);
  }

  line += format_bytes(leaked_bytes(report)) + " in " + counted(blocks, noun_of(report.leaks));
  if (includes_growth) line += ", those included";
  if (sum.dropped_blocks != 0)
    line += " (" + format_bytes(sum.dropped_bytes) + " of it ended with its context)";
  double rate = 0;
  for (const Leak& leak : listed) rate += leak.bytes_per_second;
  if (rate > 0) line += ", growing by " + format_rate(rate);
  if (untraced_bytes(report) != 0)
    line += "; " + format_share(share_with_site(report)) + " of the bytes have a site";
  const bool is_fault = report.complete && !keeps_a_model;
  screen.line(line + suppressed, is_fault ? Screen::Tone::alert : Screen::Tone::plain);
  keeps_a_model ? show_main_sites(listed, leaked_bytes(report), most_sites, false, screen)
                : show_leak_sites(listed, screen, most_sites);
}

std::string bad_call_line(const BadCall& bad) {
  return bad.problem + ", at " + site_name(bad.frames) +
         (bad.allocated_at.empty() ? "" : "; allocated at " + site_name(bad.allocated_at));
}

void show_bad_calls(const Report& report, Screen& screen) {
  constexpr std::size_t most_sites = 3;
  const auto show = [&](const std::vector<BadCall>& calls, const std::string& name) {
    for (std::size_t index = 0; index < std::min(calls.size(), most_sites); ++index) {
      const BadCall& bad = calls[index];
      screen.line("  Refused " + counted(bad.count, "time") + ": " + bad_call_line(bad),
                  Screen::Tone::alert);
    }
    if (calls.size() > most_sites) {
      screen.line("    and " + name + " at " + counted(calls.size() - most_sites, "more site"));
    }
  };
  show(report.bad_frees, "bad frees");
  show(report.bad_copies, "bad copies");
}

}  // namespace cudapool
