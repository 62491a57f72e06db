#include "tools/merge/difference.hpp"

#include <algorithm>
#include <map>

#include "profile/findings/units.hpp"
#include "report/json/json_writer.hpp"
#include "report/text/sections.hpp"
#include "tools/merge/job.hpp"

namespace cudapool {

void json_fields(auto& field, KindChange& change) {
  field("kind", change.kind);
  field("base_live_bytes", change.before.live_bytes);
  field("live_bytes", change.after.live_bytes);
  field("base_peak_live_bytes", change.before.peak_live_bytes);
  field("peak_live_bytes", change.after.peak_live_bytes);
  field("base_peak_reserved_bytes", change.before.peak_reserved_bytes);
  field("peak_reserved_bytes", change.after.peak_reserved_bytes);
}

void json_fields(auto& field, Difference& difference) {
  field.derived("format", report_format);
  field("grown_bytes", difference.grown_bytes);
  field("kinds", difference.kinds);
  field("leaks", difference.sites);
  field("notes", difference.notes);
}

namespace {

std::string signed_bytes(Bytes before, Bytes after) {
  if (before == after) return "0";
  return after > before ? "+" + format_bytes(after - before) : "-" + format_bytes(before - after);
}

std::map<Kind, Figures> figures_by_kind(const Report& report) {
  std::map<Kind, Figures> kinds;
  for (const PoolReport& pool : report.pools) add_figures(kinds[pool.figures.kind], pool.figures);
  for (const GpuReport& gpu : report.gpus) {
    for (const ObjectReport& objects : gpu.objects) {
      const Kind kind = objects.figures.kind;
      add_figures(kinds[kind == Kind::graph_memory ? Kind::graph : kind], as_pool_figures(objects));
    }
  }
  if (!report.frameworks.empty()) kinds[Kind::nested] = sum_of_tensors(report);
  return kinds;
}

std::vector<Leak> sites_that_grew(const Report& earlier, const Report& later) {
  std::map<std::string, Leak> gains;
  for (const Leak& leak : later.leaks) {
    const auto [entry, is_new] = gains.emplace(site_key(leak), leak);
    if (!is_new) add_leak(entry->second, leak);
  }
  for (const Leak& leak : earlier.leaks) {
    Leak& gain = gains[site_key(leak)];
    gain.bytes = minus_or_zero(gain.bytes, leak.bytes);
    gain.blocks = minus_or_zero(gain.blocks, leak.blocks);
  }
  std::vector<Leak> sites;
  for (const auto& entry : gains) {
    if (entry.second.bytes != 0) sites.push_back(entry.second);
  }
  std::stable_sort(sites.begin(), sites.end(),
                   [](const Leak& a, const Leak& b) { return a.bytes > b.bytes; });
  return sites;
}

}  // namespace

Difference difference_between(const Report& earlier, const Report& later) {
  std::map<Kind, Figures> before = figures_by_kind(earlier);
  std::map<Kind, Figures> after = figures_by_kind(later);
  Difference difference;
  for (const Kind kind : all_kinds) {
    if (!before.contains(kind) && !after.contains(kind)) continue;
    // Nearly every program has a few streams, graphs and modules.
    const bool is_minor =
        !leaks_if_kept(kind) &&
        !is_notable(std::max(before[kind].peak_live_bytes, after[kind].peak_live_bytes),
                    std::max(before[kind].live_blocks, after[kind].live_blocks));
    if (!is_minor) difference.kinds.push_back({kind, before[kind], after[kind]});
  }
  difference.sites = sites_that_grew(earlier, later);
  difference.grown_bytes = minus_or_zero(leaked_bytes(later), leaked_bytes(earlier));
  if (earlier.gpus.empty() && !earlier.pools.empty() && !later.gpus.empty()) {
    difference.notes.emplace_back(
        "The base is from a release that counted only the pools, so all else looks new.");
  }
  if (earlier.partial) difference.notes.push_back(partial_note("The base is", earlier));
  if (later.partial) difference.notes.push_back(partial_note("The later trace is", later));
  return difference;
}

std::string to_text(const Difference& difference, TextStyle style) {
  Screen screen(style);
  screen.line("cudapool: changes since the base report", Screen::Tone::heading);
  for (const std::string& note : difference.notes) screen.line("  " + note, Screen::Tone::alert);
  std::vector<std::vector<std::string>> rows{
      {"", "live", "change", "peak live", "change", "peak reserved", "change"}};
  for (const KindChange& change : difference.kinds) {
    auto& row = rows.emplace_back(1, std::string(name_of(change.kind)));
    for (const auto figure :
         {&Figures::live_bytes, &Figures::peak_live_bytes, &Figures::peak_reserved_bytes}) {
      row.push_back(format_bytes(change.after.*figure));
      row.push_back(signed_bytes(change.before.*figure, change.after.*figure));
    }
  }
  screen.table(rows, "lrrrrrr");
  if (difference.grown_bytes == 0) {
    screen.line("  Unfreed memory did not grow");
  } else {
    screen.line("  Unfreed memory grew by " + format_bytes(difference.grown_bytes),
                Screen::Tone::alert);
  }
  show_leak_sites(difference.sites, screen);
  return screen.text();
}

std::string to_json(const Difference& difference) { return JsonWriter::text(difference); }

}  // namespace cudapool
