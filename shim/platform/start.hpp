// When and where this process, and the run that it is part of, began.
#pragma once

#include <chrono>
#include <string_view>

#include "allocator/options/path_pattern.hpp"
#include "shim/platform/descriptor.hpp"

namespace cudapool {

using WallTime = std::chrono::system_clock::time_point;

// Notes the folder, the time and which file stderr is. It uses no heap and changes nothing else.
// Only the first call counts.
void remember_start() noexcept;

double seconds_since_start() noexcept;
std::optional<FileIdentity> stderr_at_start() noexcept;

// Holds `environ`, so use it at once and not on a background thread.
PathFacts path_facts();

// A run is the line of ancestors that were started with this process's value of `variable`, and
// the launcher of a parallel job.
WallTime start_of_run(std::string_view variable);

}  // namespace cudapool
