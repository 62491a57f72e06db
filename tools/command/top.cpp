// cudapool top
#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "allocator/options/spelling.hpp"
#include "report/json_writer.hpp"
#include "report/sections.hpp"
#include "report/units.hpp"
#include "tools/command/job.hpp"
#include "tools/command/live.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/command/terminal.hpp"

namespace cudapool {
namespace {

struct Census {
  std::vector<Report> processes;
};

void json_fields(auto& field, Census& census) {
  field.derived("format", report_format);
  field("processes", census.processes);
}

std::vector<std::string> process_row(const Report& report) {
  std::set<int> devices;
  for (const PoolReport& pool : report.pools) {
    if (pool.device >= 0) devices.insert(pool.device);
  }
  std::string gpus;
  for (const int device : devices) gpus += (gpus.empty() ? "" : ",") + std::to_string(device);
  const Figures all = sum_of_pools(report);
  const Figures on_gpus = sum_on_gpus(report);
  return {std::to_string(report.pid),
          report.rank ? std::to_string(*report.rank) : "-",
          gpus,
          format_bytes(on_gpus.live_bytes),
          format_bytes(on_gpus.reserved_bytes),
          format_bytes(on_gpus.peak_live_bytes),
          format_bytes(all.live_bytes - on_gpus.live_bytes),
          format_count(all.allocations),
          format_share(share_from_cache(all)),
          format_seconds(report.seconds),
          program_name(report)};
}

std::string census_text(const Census& census, bool in_detail) {
  if (census.processes.empty()) return "No process of yours is using CUDA memory under cudapool.\n";
  if (in_detail && census.processes.size() == 1)
    return to_text(census.processes.front(), style_for(stdout));
  std::vector<std::vector<std::string>> rows{{"pid", "rank", "GPU", "live", "reserved", "peak live",
                                              "pinned", "allocations", "from cache", "time",
                                              "program"}};
  for (const Report& report : census.processes) rows.push_back(process_row(report));
  Screen screen(style_for(stdout));
  screen.table(rows, "rrrrrrrrrrl");
  return screen.text();
}

int show_top(const Arguments& arguments) {
  constexpr std::string_view clear_screen = "\033[H\033[J";
  const int pid = arguments.operands.empty() ? 0 : parse_positive("PID", arguments.operands[0]);
  const auto interval = arguments.positive("--interval");
  const bool json = arguments.has("--json");
  const bool redraws = is_terminal(stdout) && !json;
  const bool repeats = !arguments.has("--once") && (redraws || interval);

  for (bool first = true;; first = false) {
    Census census;
    try {
      census.processes = pid != 0 ? live_reports_of(pid) : all_live_reports();
    } catch (const std::runtime_error&) {
      if (first) throw;
      tell("process " + std::to_string(pid) + " has ended");
      return 0;
    }
    std::stable_sort(census.processes.begin(), census.processes.end(),
                     [](const Report& a, const Report& b) {
                       return sum_on_gpus(a).reserved_bytes > sum_on_gpus(b).reserved_bytes;
                     });
    if (repeats && redraws) print(stdout, clear_screen);
    print(stdout, json ? JsonWriter::text(census) : census_text(census, pid != 0));
    if (!repeats) return 0;
    std::this_thread::sleep_for(std::chrono::seconds{interval.value_or(1)});
  }
}

}  // namespace

Subcommand top_subcommand() {
  return {"top",
          "Show the live figures of running processes",
          {Operands::Count::at_most_one, "PID",
           "Only this process, or those that it started. Default: all of yours"},
          {{"--once", "", "Print once and end. The default with --json or without a terminal."},
           {"--interval", "SECONDS", "Print again and again, this far apart. Default: 1."},
           {"--json", "", "Print JSON: a report for each process."}},
          "The processes are not stopped or signalled. Ctrl-C ends the display.\n\n"
          "Example:\n"
          "  cudapool top --once",
          show_top};
}

}  // namespace cudapool
