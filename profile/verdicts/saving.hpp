// Whether the pool saved time. Only `cudapool compare` measures that; this is an estimate.
#pragma once

#include "profile/findings/findings.hpp"

namespace cudapool {

// For the figures of a live process, which has timed its own calls of the driver.
double seconds_saved_by_pool(const Figures& figures);

// One sentence, for a process that had a pool.
std::string verdict_on_speed(const Findings& findings);

}  // namespace cudapool
