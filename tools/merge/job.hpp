// The reports of several processes as one view.
#pragma once

#include "profile/verdicts/leaks.hpp"
#include "report/text/text.hpp"
#include "tools/merge/process_sums.hpp"

namespace cudapool {

// One physical GPU, whatever number each process knew it by. Pinned memory is not on it.
struct JobCard {
  std::string gpu_uuid;
  std::string gpu_name;
  std::string host;
  std::uint64_t processes = 0;
  Figures figures;  // of all that is asked for by size
  Bytes peak_held_bytes = 0;
  Bytes peak_tensor_bytes = 0;
};

struct Job {
  std::vector<Report> reports;  // by rank
  // Pools, GPUs and frameworks summed by card, and leaks by site. With one process, its own report.
  Report sum;
  std::vector<std::vector<std::size_t>> reports_at_leak;  // for each of sum.leaks
  std::vector<JobCard> cards;                             // for each of sum.gpus
  std::vector<int> missing_ranks;
  std::size_t worst = 0;                     // the report with the highest peak on its GPUs
  std::optional<std::size_t> first_to_fail;  // the report whose failure the sum has
};

Job merge_reports(std::vector<Report> reports);

// With one process these give just its report. The JSON of several is a report too, with more keys.
std::string to_text(const Job& job, TextStyle style);
std::string to_json(const Job& job);

// "rank 1 (pid 7 on node)"
std::string process_name(const Report& report);
// "1, 4-7", from ascending numbers.
std::string as_ranges(const std::vector<int>& numbers);
// One row for each process, and one for the unremarkable rest if there are many.
std::vector<std::vector<std::string>> process_rows(const Job& job);

// A sentence on a partial report, which goes on from `subject`: "The trace is".
std::string partial_note(const std::string& subject, const Report& report);

}  // namespace cudapool
