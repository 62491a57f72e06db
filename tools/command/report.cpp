// cudapool report
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "tools/command/output_guard.hpp"
#include "tools/command/report_files.hpp"
#include "tools/command/report_page.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/launch/live.hpp"
#include "tools/merge/difference.hpp"
#include "tools/merge/job.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

// `excused` is what the base report had not freed either.
bool passes_leak_check(const Job& job, Bytes excused, Bytes allowed) {
  const Bytes known = leaked_bytes(job.sum);
  const Bytes least = minus_or_zero(known, excused);
  const Bytes most = minus_or_zero(known + job.sum.unlisted_bytes, excused);
  const std::string verdict = " not freed, and " + format_bytes(allowed) + " is allowed";
  if (least > allowed) {
    tell("leak check failed: " + std::string{most > least ? "at least " : ""} +
         format_bytes(least) + verdict);
  } else if (most > allowed) {
    tell("leak check failed: up to " + format_bytes(most) + verdict +
         ". The trace is partial; record it with a larger CUDAPOOL_TRACE_LIMIT, or check the run's "
         "JSON report");
  } else if (job.sum.partial || !job.missing_ranks.empty()) {
    tell("the leak check passed, but on a partial record of the run");
  }
  return std::max(least, most) <= allowed;
}

bool passes_growth_check(const Job& job, Bytes excused, Bytes allowed) {
  const Bytes grown = minus_or_zero(growing_bytes(job.sum), excused);
  if (grown <= allowed) return true;
  tell("growth check failed: sites that kept growing came to hold " + format_bytes(grown) +
       ", and " + format_bytes(allowed) + " is allowed");
  return false;
}

int show_reports(const Arguments& arguments) {
  const auto pid = arguments.positive("--pid");
  const auto allowed = arguments.size("--fail-on-leak");
  const auto allowed_growth = arguments.size("--fail-on-growth");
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
  const Job job = has_history ? write_trace_page(files.front(), *page)
                              : merge_reports(pid ? fresh_reports_of(*pid) : load_reports(files));
  if (page && !has_history) write_report_page(job, files, *page);

  const auto show = [&](const auto& view) {
    print(stdout, arguments.has("--json") ? to_json(view) : to_text(view, style_for(stdout)));
  };
  Bytes excused = 0;
  Bytes excused_growth = 0;
  if (base) {
    const Report earlier = merge_reports(load_reports({*base})).sum;
    excused = leaked_bytes(earlier);
    excused_growth = growing_bytes(earlier);
    show(difference_between(earlier, job.sum));
  } else {
    show(job);
  }
  const bool leaks = allowed && !passes_leak_check(job, excused, *allowed);
  const bool grows = allowed_growth && !passes_growth_check(job, excused_growth, *allowed_growth);
  return leaks || grows ? 1 : 0;
}

}  // namespace

Subcommand report_subcommand() {
  return {
      "report",
      "Show saved or live reports, and merge the ranks of a job",
      {Operands::Count::any, "FILE", "A JSON report, a folder of them, - for stdin, or a trace"},
      {
          {"--pid", "PID", "Ask a running process, in place of a file."},
          {"--base", "EARLIER", "Show what grew since this report, or folder of reports."},
          {"--html", "OUT", "Also write a page that works offline. A trace gives the most views."},
          {"--json", "", "Print JSON."},
          {"--fail-on-leak", "SIZE",
           "End with status 1 if more than this was never freed, over all processes. With "
           "--base, if that grew by more than this."},
          {"--fail-on-growth", "SIZE",
           "The same for what sites that kept growing came to hold. A healthy training job "
           "passes."},
      },
      "Examples:\n"
      "  cudapool report rank*.json\n"
      "  cudapool report --fail-on-leak 1M report.json\n"
      "  cudapool report run.trace --html page.html\n"
      "  cudapool report --pid 4121 --base earlier.json",
      show_reports};
}

}  // namespace cudapool
