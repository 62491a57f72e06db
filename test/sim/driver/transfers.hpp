// Copies and fills as nodes of a graph. Each refuses bytes that are in no allocation.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

Node copy_node(const CUDA_MEMCPY3D& copy);
Node checked_memset_node(const CUDA_MEMSET_NODE_PARAMS& set);

}  // namespace cudapool::sim
