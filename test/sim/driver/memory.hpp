// The table of allocations.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

// Gives it a new buffer id.
Allocation& add_allocation(Allocation allocation);
// Null unless the address lies in a live allocation.
Allocation* allocation_holding(CUdeviceptr address);
Allocation& allocation_starting_at(CUdeviceptr address);
// Its memory is released when the result is destroyed.
Allocation remove_allocation(CUdeviceptr address);

}  // namespace cudapool::sim
