#include "tools/command/report_page.hpp"

#include "profile/findings/units.hpp"
#include "tools/command/output_stream.hpp"
#include "tools/command/trace_input.hpp"
#include "tools/page/page.hpp"

namespace cudapool {
namespace {

void save_page(PageContent content, const std::vector<std::string>& files,
               const std::string& page_path) {
  for (const std::string& word : content.report.command)
    content.title += (content.title.empty() ? "" : " ") + word;
  if (content.title.empty() && !files.empty()) content.title = files.front();
  OutputStream output{page_path};
  output.stream() << to_html(std::move(content));
  output.commit();
}

}  // namespace

Job write_trace_page(const std::string& trace_path, const std::string& page_path) {
  std::unique_ptr<TraceReader> trace;
  std::optional<History> history;
  const auto play = [&](History::Extents extents) {
    trace = open_trace(trace_path);
    history.emplace(trace->facts(), std::move(extents));
    return replay_with_progress(*trace, {}, &*history).report;
  };
  const Report report = naming_file(trace_path, [&] {
    Report first = play({});
    return history->extents().empty() ? first : play(history->extents());
  });
  history->finish();
  save_page({"", report, &*history, &trace->facts()}, {trace_path}, page_path);
  return merge_reports({report});
}

void write_report_page(const Job& job, const std::vector<std::string>& files,
                       const std::string& page_path) {
  const std::size_t processes = job.reports.size();
  PageContent content{"", job.sum};
  if (processes > 1) {
    content.title = format_count(processes) + " processes:";
    content.processes = process_rows(job);
    if (job.first_to_fail) content.first_to_fail = process_name(job.reports[*job.first_to_fail]);
  }
  save_page(std::move(content), files, page_path);
}

}  // namespace cudapool
