// What the tensors are for, and what would make the largest part of them smaller.
#pragma once

#include "profile/verdicts/rows.hpp"

namespace cudapool {

// Of the tensors among `holdings`. `tensor_bytes` counts those with no site too.
Roles roles_of(const std::vector<Holding>& holdings, Bytes tensor_bytes,
               const DescribeSite& describe, const Census& census);

// Nothing if the roles aren't known, or the largest is `other` or is less than is missing.
std::string remedy_for(const Roles& roles, Bytes missing, bool has_graph);

}  // namespace cudapool
