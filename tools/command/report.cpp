// cudapool report
#include "tools/command/checks.hpp"
#include "tools/command/output_guard.hpp"
#include "tools/command/report_files.hpp"
#include "tools/command/report_page.hpp"
#include "tools/command/run_files.hpp"
#include "tools/launch/live.hpp"
#include "tools/merge/difference.hpp"
#include "tools/merge/job.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

// A check covers every process of a run, though the user names only the first one's file.
std::vector<Report> load_run(const std::vector<std::string>& files, const Checks& checks) {
  std::vector<Report> reports = load_reports(files);
  if (!checks.are_wanted() || files.size() != 1 || reports.size() != 1) return reports;
  std::ranges::move(load_reports(files_of_other_processes(files.front(), reports.front())),
                    std::back_inserter(reports));
  return reports;
}

std::string why_outdated(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const std::vector<std::string> files = files_meant_by(path);
    if (std::ranges::all_of(files, is_outdated))
      return path + " is from an earlier run; the last one allocated no CUDA memory";
  }
  return {};
}

int show_reports(const Arguments& arguments) {
  const auto pid = arguments.positive("--pid");
  const Checks checks{arguments};
  if (pid.has_value() != arguments.operands.empty())
    throw UsageError("give either a FILE or --pid");

  const std::vector<std::string>& files = arguments.operands;
  const auto page = arguments.value("--html");
  const auto base = arguments.value("--base");
  if (page) {
    std::vector<std::string> inputs = files;
    if (base) inputs.push_back(*base);
    check_output(*page, inputs);
  }
  const bool has_history = page && files.size() == 1 && may_be_trace(files.front());
  Job job = has_history ? write_trace_page(files.front(), *page)
                        : merge_reports(pid ? fresh_reports_of(*pid) : load_run(files, checks));
  if (pid && job.reports.size() == 1) job.missing_ranks.clear();
  if (page && !has_history) write_report_page(job, files, *page);

  const auto show = [&](const auto& view) {
    print(stdout, arguments.has("--json") ? to_json(view) : to_text(view, style_for(stdout)));
  };
  const Report earlier = base ? merge_reports(load_run({*base}, checks)).sum : Report{};
  base ? show(difference_between(earlier, job.sum)) : show(job);
  return checks.pass(job, why_outdated(files), earlier) ? 0 : 1;
}

}  // namespace

Subcommand report_subcommand() {
  return {
      "report",
      "Show saved or live reports, and merge the ranks of a job",
      {Operands::Count::any, "FILE", "A JSON report, a folder of them, - for stdin, or a trace"},
      with_check_flags({
          {"--pid", "PID", "Ask a running process, in place of a file."},
          {"--base", "EARLIER",
           "Show what grew since this report, or folder of reports. A check counts only that."},
          {"--html", "OUT", "Also write a page that works offline. A trace gives the most views."},
          {"--json", "", "Print JSON."},
      }),
      "Examples:\n"
      "  cudapool report rank*.json\n"
      "  cudapool report --fail-on-leak 1M report.json\n"
      "  cudapool report run.trace --html page.html\n"
      "  cudapool report --pid 4121 --base earlier.json",
      show_reports};
}

}  // namespace cudapool
