// What to change, going by one run's figures.
#pragma once

#include "allocator/options/options.hpp"
#include "profile/findings/findings.hpp"

namespace cudapool {

// What a report doesn't hold, and that decides whether a change would work.
struct Circumstances {
  bool captures_graphs = false;
  bool can_use_pages = false;  // for cudaMalloc blocks, of which none was exported
};

// A sentence for each change that would help. The report has its pools, times and leaks.
std::vector<std::string> advise(const Findings& findings, const Options& options,
                                const Circumstances& circumstances);

}  // namespace cudapool
