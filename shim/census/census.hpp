// Takes a census: who keeps each site's tensors, and what they are.
#pragma once

#include "shim/census/torch_objects.hpp"

namespace cudapool::census {

// `layers` has the addresses of layers that made each site's tensors. The caller holds the
// GIL. No code of the program's runs, no garbage is collected, and no reference is kept.
// Throws std::bad_alloc.
Census take(Storages storages, const std::map<SiteId, std::vector<Object>>& layers);

}  // namespace cudapool::census
