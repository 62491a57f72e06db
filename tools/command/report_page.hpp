// cudapool report --html
#pragma once

#include "tools/merge/job.hpp"

namespace cudapool {

// Returns the trace's report, so that it is replayed only once.
Job write_trace_page(const std::string& trace_path, const std::string& page_path);
// `files` are those that the job was read from.
void write_report_page(const Job& job, const std::vector<std::string>& files,
                       const std::string& page_path);

}  // namespace cudapool
