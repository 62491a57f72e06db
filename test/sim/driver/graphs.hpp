// Memory that graphs own.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

// Its address is known to the driver at once, but takes card memory only when the graph launches.
Node allocation_node(Device& device, std::size_t bytes);
// Refuses any address but that of a graph's allocation.
Node free_node(CUdeviceptr address);
void end_use(GraphBlock& block);

}  // namespace cudapool::sim
