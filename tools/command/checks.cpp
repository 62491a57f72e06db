#include "tools/command/checks.hpp"

#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "profile/verdicts/health.hpp"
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
  } else if (job.sum.partial) {
    tell("the leak check passed, but on a partial record of the run");
  }
  return std::max(least, most) <= allowed;
}

bool passes_growth_check(const Job& job, Bytes excused, Bytes allowed) {
  if (const Bytes grown = minus_or_zero(growing_bytes(job.sum), excused); grown > allowed) {
    tell("growth check failed: sites that kept growing came to hold " + format_bytes(grown) +
         ", and " + format_bytes(allowed) + " is allowed");
    return false;
  }
  return std::ranges::all_of(job.reports, [&](const Report& report) {
    const std::string reason = blind_spot(report, report, report.settings, allowed);
    if (reason.empty()) return true;
    tell("growth check failed: it can't judge " + process_name(report) + ", since " + reason);
    return false;
  });
}

}  // namespace

std::vector<Flag> with_check_flags(std::vector<Flag> flags) {
  flags.push_back({"--fail-on-leak", "SIZE",
                   "End with status 1 if more than this was never freed, over all processes."});
  flags.push_back({"--fail-on-growth", "SIZE",
                   "The same for what sites that kept growing came to hold. A healthy training "
                   "job passes."});
  return flags;
}

bool Checks::pass(const Job& job, const std::string& gap, const Report& base) const {
  if (!are_wanted()) return true;
  const bool leaks = leak_ && !passes_leak_check(job, leaked_bytes(base), *leak_);
  const bool grows = growth_ && !passes_growth_check(job, growing_bytes(base), *growth_);
  const std::string unseen = gap.empty() && !job.missing_ranks.empty()
                                 ? "there is no report of rank " + as_ranges(job.missing_ranks)
                                 : gap;
  if (!unseen.empty()) tell(std::string{growth_ ? "growth" : "leak"} + " check failed: " + unseen);
  return !leaks && !grows && unseen.empty();
}

}  // namespace cudapool
