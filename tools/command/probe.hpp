// The part of `cudapool doctor` that runs in a child, with the library preloaded.
#pragma once

#include <string>

namespace cudapool {

inline constexpr const char* probe_variable = "_CUDAPOOL_PROBE";
inline constexpr int probe_allocations = 16;

// Prints one line of the doctor's findings, and returns `passed`.
bool print_check(bool passed, const std::string& subject, const std::string& finding);

// Checks the library and the driver, then allocates and frees as a program built by nvcc would.
bool probe_this_process();

}  // namespace cudapool
