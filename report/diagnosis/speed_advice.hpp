// The one setting that would save the most time.
#pragma once

#include "report/diagnosis/advice.hpp"

namespace cudapool {

// Nothing unless it is worth a change.
std::optional<std::string> advise_on_speed(const Report& report, const Options& options,
                                           const Circumstances& circumstances, bool may_reserve);

}  // namespace cudapool
