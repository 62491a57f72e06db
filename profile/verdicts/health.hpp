// Whether a run can be said to be free of faults.
#pragma once

#include "profile/findings/findings.hpp"
#include "profile/run/run.hpp"

namespace cudapool {

// Why more than `tolerance` could have grown unseen, or nothing. `settings` are the run's.
std::string blind_spot(const Run& run, const Findings& findings, std::string_view settings,
                       Bytes tolerance);

// Nothing grew, failed for good or spilled, and nothing is left but what a model keeps.
bool is_healthy(const Run& run, const Findings& findings, std::string_view settings);

}  // namespace cudapool
