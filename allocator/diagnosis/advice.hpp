// What to change, going by one run's figures.
#pragma once

#include "allocator/options/options.hpp"
#include "allocator/report/report.hpp"

namespace cudapool {

// A sentence for each change that would help. The report has its pools, times and leaks.
std::vector<std::string> advise(const Report& report, const Options& options);

}  // namespace cudapool
