// What each process of a job came to, as the text and the page show it.
#include <fmt/format.h>

#include <numeric>

#include "allocator/options/printable.hpp"
#include "allocator/options/spelling.hpp"
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "profile/verdicts/health.hpp"
#include "tools/merge/job.hpp"

namespace cudapool {
namespace {

bool ran_out(const Report& report) {
  return report.last_failure && !report.last_failure->recovered;
}

std::string outcome_of(const Report& report) {
  if (ran_out(report)) return "ran out: " + printable(report.last_failure->verdict, 20);
  std::vector<std::string> words;
  if (const Bytes grown = growing_bytes(report)) words.push_back(format_bytes(grown) + " grew");
  if (report.last_failure) words.emplace_back("recovered");
  if (!report.complete) words.emplace_back("unfinished");
  if (words.empty() && is_healthy(report, report, report.settings)) return "healthy";
  return join(words, ", ");
}

// The first to fail, the fullest, and then those that failed or grew.
std::vector<std::size_t> most_telling(const Job& job, std::size_t most) {
  std::vector<std::size_t> order(job.reports.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) {
    const Report& report = job.reports[index];
    return std::tuple{index == job.first_to_fail, index == job.worst, ran_out(report),
                      growing_bytes(report)};
  });
  order.resize(std::min(order.size(), most));
  std::ranges::sort(order);
  return order;
}

}  // namespace

std::string process_name(const Report& report) {
  const std::string process = fmt::format("pid {} on {}", report.pid, printable(report.host, 40));
  return report.rank ? fmt::format("rank {} ({})", *report.rank, process) : process;
}

// "1, 4-7", from ascending numbers.
std::string as_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return printable(join(ranges, ", "), 80);
}

std::vector<std::vector<std::string>> process_rows(const Job& job) {
  constexpr std::size_t most_rows = 16;
  constexpr std::size_t most_when_folded = 8;
  const bool has_tensors = !job.sum.frameworks.empty();
  std::vector<std::vector<std::string>> rows{
      {"rank", "pid", "host", "peak live", "peak held", "peak tensors", "peak pinned", ""}};
  const std::size_t count = job.reports.size();
  const std::vector<std::size_t> shown =
      most_telling(job, count <= most_rows ? count : most_when_folded);
  std::array<Bytes, 4> rest{};
  for (std::size_t index = 0; index < count; ++index) {
    const Report& report = job.reports[index];
    const Bytes on_gpus = sum_on_gpus(report).peak_live_bytes;
    const std::array peaks{on_gpus, sum_of_gpus(report).parts.total(),
                           sum_of_tensors(report).peak_live_bytes,
                           sum_of_calls(report).peak_live_bytes - on_gpus};
    if (!std::ranges::binary_search(shown, index)) {
      std::ranges::transform(rest, peaks, rest.begin(), std::ranges::max);
      continue;
    }
    rows.push_back({report.rank ? std::to_string(*report.rank) : "-", std::to_string(report.pid),
                    printable(report.host, 20)});
    std::ranges::transform(peaks, std::back_inserter(rows.back()), format_bytes);
    rows.back().push_back(outcome_of(report));
  }
  if (shown.size() < count) {
    rows.push_back({"", "", format_count(count - shown.size()) + " more, up to"});
    std::ranges::transform(rest, std::back_inserter(rows.back()), format_bytes);
    rows.back().emplace_back();
  }
  constexpr std::ptrdiff_t tensors_column = 5;
  for (auto& row : rows) {
    if (!has_tensors) row.erase(row.begin() + tensors_column);
  }
  return rows;
}

}  // namespace cudapool
