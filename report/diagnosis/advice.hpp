// What to change, going by one run's figures.
#pragma once

#include <map>

#include "allocator/options/options.hpp"
#include "report/diagnosis/saving.hpp"
#include "report/report.hpp"

namespace cudapool {

// What a report doesn't hold, and that decides whether a change would work.
struct Circumstances {
  std::map<int, Bytes> room;  // the most that the process can hold on each GPU that it pools on
  Bytes host_bytes = 0;
  Bytes pinned_cache_bytes = 0;  // the most idle pinned memory that is kept
  Waits waits;
  std::size_t async_streams = 0;
  std::uint64_t managed_frees_on_card = 0;
  bool captures_graphs = false;
  bool can_fence = true;
  bool can_pool = true;
  bool can_use_pages = false;  // for cudaMalloc blocks, of which none was exported
};

// A sentence for each change that would help. The report has its pools, times and leaks.
std::vector<std::string> advise(const Report& report, const Options& options,
                                const Circumstances& circumstances);

}  // namespace cudapool
