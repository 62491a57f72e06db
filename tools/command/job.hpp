// The reports of several processes as one view.
#pragma once

#include "report/diagnosis/leaks.hpp"
#include "report/text.hpp"

namespace cudapool {

// One physical GPU, whatever number each process knew it by. Pinned memory is not on it.
struct JobCard {
  std::string gpu_uuid;
  std::string gpu_name;
  std::string host;
  std::uint64_t processes = 0;
  Figures figures;
};

struct Job {
  std::vector<Report> reports;  // by rank
  // Pools summed by card and kind, and leaks by site. With one process, its own report.
  Report sum;
  std::vector<std::uint64_t> processes_at_leak;  // for each of sum.leaks
  std::vector<JobCard> cards;
  std::vector<int> missing_ranks;
  std::size_t worst = 0;  // the report with the highest peak on its GPUs
};

Job merge_reports(std::vector<Report> reports);

// With one process these give just its report. The JSON of several is a report too, with more keys.
std::string to_text(const Job& job, TextStyle style);
std::string to_json(const Job& job);

Figures sum_on_gpus(const Report& report);
// Equal for the same card in different processes.
std::string card_key(const Report& report, const PoolReport& pool);

// A sentence on a partial report, which goes on from `subject`: "The trace is".
std::string partial_note(const std::string& subject, const Report& report);

}  // namespace cudapool
