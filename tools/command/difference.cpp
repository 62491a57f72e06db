#include "tools/command/difference.hpp"

#include <algorithm>
#include <map>

#include "report/json_writer.hpp"
#include "report/sections.hpp"
#include "report/units.hpp"
#include "tools/command/job.hpp"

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

std::vector<Leak> sites_that_grew(const Report& earlier, const Report& later) {
  std::map<std::string, Leak> gains;
  for (const Leak& leak : later.leaks) {
    const auto [entry, is_new] = gains.emplace(site_key(leak), leak);
    if (is_new) continue;
    entry->second.bytes += leak.bytes;
    entry->second.blocks += leak.blocks;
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
  std::map<Kind, KindChange> kinds;
  for (const PoolReport& pool : earlier.pools)
    add_figures(kinds[pool.figures.kind].before, pool.figures);
  for (const PoolReport& pool : later.pools)
    add_figures(kinds[pool.figures.kind].after, pool.figures);

  Difference difference;
  for (const auto& [kind, change] : kinds)
    difference.kinds.push_back({kind, change.before, change.after});
  difference.sites = sites_that_grew(earlier, later);
  difference.grown_bytes = minus_or_zero(leaked_bytes(later), leaked_bytes(earlier));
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
