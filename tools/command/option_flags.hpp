// Each option of the table as a flag: CUDAPOOL_PINNED_CACHE is --pinned-cache.
#pragma once

#include "allocator/options/options.hpp"
#include "tools/command/subcommand.hpp"

namespace cudapool {

// `own` and then a flag for each option named ("SIZE"), or for every option if none is named.
std::vector<Flag> with_option_flags(std::vector<Flag> own,
                                    const std::vector<std::string>& names = {});

// The variables that the flags stand for. Throws UsageError for a bad value.
std::map<std::string, std::string> variables_from_flags(const Arguments& arguments);

// `base` with the flags laid over it. Throws UsageError for a bad value.
Options options_from_flags(const Arguments& arguments, Options base = {});

}  // namespace cudapool
