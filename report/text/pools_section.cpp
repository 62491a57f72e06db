// Which process this is, and a row for each of its pools.
#include <algorithm>
#include <map>

#include "allocator/options/printable.hpp"
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "report/text/sections.hpp"

namespace cudapool {
namespace {

constexpr std::size_t most_pool_rows = 8;

// The name of each GPU, by its number.
std::map<int, std::string> gpus_in(const Report& report) {
  std::map<int, std::string> names;
  for (const GpuReport& gpu : report.gpus) names.emplace(gpu.device, gpu.gpu_name);
  for (const PoolReport& pool : report.pools) {
    if (pool.device >= 0) names.emplace(pool.device, pool.gpu_name);
  }
  return names;
}

std::string gpus_named(const Report& report) {
  const std::map<int, std::string> gpus = gpus_in(report);
  if (gpus.empty()) return "";
  if (gpus.size() > 1) return ", " + counted(gpus.size(), "GPU");
  const auto& [device, name] = *gpus.begin();
  return ", GPU " + std::to_string(device) + (name.empty() ? "" : " " + printable(name, 40));
}

void show_failures(const Report& report, Screen& screen) {
  if (const std::uint64_t failures = failures_in(report))
    screen.line("  Failed: " + counted(failures, "allocation"), Screen::Tone::alert);
}

// In the report's own order.
std::vector<const PoolReport*> largest_pools(const Report& report) {
  std::vector<const PoolReport*> pools;
  pools.reserve(report.pools.size());
  for (const PoolReport& pool : report.pools) pools.push_back(&pool);
  std::stable_sort(pools.begin(), pools.end(), [](const PoolReport* a, const PoolReport* b) {
    return a->figures.peak_live_bytes > b->figures.peak_live_bytes;
  });
  pools.resize(std::min(pools.size(), most_pool_rows));
  std::sort(pools.begin(), pools.end());
  return pools;
}

}  // namespace

std::string program_name(const Report& report) {
  constexpr std::size_t widest = 40;
  if (report.command.empty()) return "?";
  std::string_view path = report.command.front();
  if (path.size() > widest) path.remove_prefix(path.rfind('/') + 1);
  return printable(path, widest);
}

std::string pool_name(const PoolReport& pool, bool with_gpu) {
  const std::string gpu = "GPU " + std::to_string(pool.device) + " ";
  return (with_gpu && pool.device >= 0 ? gpu : "") + std::string(name_of(pool.figures.kind));
}

void show_heading(const Report& report, Screen& screen) {
  const std::string rank = report.rank ? ", rank " + std::to_string(*report.rank) : "";
  // Another tool's log names no process.
  const std::string who =
      report.pid == 0 && !report.replay_of.empty()
          ? report.replay_of
          : program_name(report) + " (pid " + std::to_string(report.pid) + rank + ")";
  const bool timeless = report.seconds == 0 && !report.replay_of.empty();
  const std::string span = format_seconds(report.seconds) + (report.complete ? "" : " so far");
  screen.line("cudapool: " + who + (timeless ? "" : ", " + span) + gpus_named(report),
              Screen::Tone::heading);
  for (const std::string& note : report.notes) screen.line("  " + note, Screen::Tone::alert);
}

void show_pools(const Report& report, Screen& screen) {
  if (!holds_anything(report)) return screen.line("  No CUDA memory was allocated.");
  if (report.pools.empty()) return show_failures(report, screen);
  std::vector<std::vector<std::string>> rows{{"", "allocations", "from cache", "peak live",
                                              "peak reserved",
                                              report.complete ? "live at exit" : "live now"}};
  const bool several_gpus = gpus_in(report).size() > 1;
  for (const PoolReport* pool : largest_pools(report)) {
    const Figures& figures = pool->figures;
    rows.push_back({pool_name(*pool, several_gpus), format_count(figures.allocations),
                    format_share(share_from_cache(figures)), format_bytes(figures.peak_live_bytes),
                    format_bytes(figures.peak_reserved_bytes), format_bytes(figures.live_bytes)});
  }
  screen.table(rows, "lrrrrr");
  if (const std::size_t hidden = minus_or_zero(report.pools.size(), most_pool_rows))
    screen.line("  and " + counted(hidden, "smaller pool") + ", which the JSON report lists");
  show_failures(report, screen);
}

}  // namespace cudapool
