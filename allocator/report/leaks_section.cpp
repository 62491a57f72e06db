// What was never freed, and where it was allocated.
#include <fmt/format.h>

#include <algorithm>

#include "allocator/options/printable.hpp"
#include "allocator/report/sections.hpp"
#include "allocator/report/totals.hpp"
#include "allocator/report/units.hpp"

namespace cudapool {
namespace {

std::string base_name(std::string_view path) {
  return printable(path.substr(path.rfind('/') + 1), 40);
}

std::string frame_name(const Frame& frame) {
  const std::string place = frame.file.empty()
                                ? fmt::format("{}+{:#x}", base_name(frame.module), frame.offset)
                                : fmt::format("{}:{}", base_name(frame.file), frame.line);
  return frame.function.empty() ? place : printable(frame.function, 48) + " (" + place + ")";
}

}  // namespace

std::string site_name(const std::vector<Frame>& frames) {
  if (frames.empty()) return "no call site recorded";
  return frame_name(frames[0]) + (frames.size() > 1 ? " < " + frame_name(frames[1]) : "");
}

std::string leak_line(const Leak& leak) {
  return fmt::format("  {:>10}  {:>10}  {}{}", format_bytes(leak.bytes),
                     counted(leak.blocks, "block"), site_name(leak.frames),
                     leak.growing ? ", growing" : "");
}

void show_leak_sites(const std::vector<Leak>& leaks, Screen& screen) {
  constexpr std::size_t most_sites = 5;
  for (std::size_t index = 0; index < std::min(leaks.size(), most_sites); ++index)
    screen.line(leak_line(leaks[index]));
  if (leaks.size() > most_sites)
    screen.line("    and " + counted(leaks.size() - most_sites, "smaller site"));
}

void show_leaks(const Report& report, Screen& screen) {
  if (report.pools.empty()) return;
  const Figures sum = sum_of_pools(report);
  const std::string label = report.complete ? "  Never freed: " : "  Not yet freed: ";
  const std::uint64_t blocks = sum.live_blocks + sum.dropped_blocks;
  if (blocks == 0) return screen.line(label + "nothing");
  std::string line =
      label + format_bytes(sum.live_bytes + sum.dropped_bytes) + " in " + counted(blocks, "block");
  if (sum.dropped_blocks != 0)
    line += " (" + format_bytes(sum.dropped_bytes) + " of it ended with its context)";
  screen.line(line, report.complete ? Screen::Tone::alert : Screen::Tone::plain);
  show_leak_sites(report.leaks, screen);
}

}  // namespace cudapool
