// Why an allocation failed.
#pragma once

#include "profile/findings/findings.hpp"

namespace cudapool {

// Fills in the verdict and the explanation from the other figures.
void judge(PostMortem& failure);

}  // namespace cudapool
