// Keeps an output off the files that a slip on the command line would lose. Each throws UsageError.
#pragma once

#include "allocator/options/options.hpp"

namespace cudapool {

// For a page or an export, which may replace no input, report or trace. "-" is stdin.
void check_output(const std::string& path, const std::vector<std::string>& inputs);

// For a run's report and trace, which may replace earlier ones, but not the program or another
// file that `command` names.
void check_destinations(const Options& options, const std::vector<std::string>& command);

}  // namespace cudapool
