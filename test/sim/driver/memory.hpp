// The tables of allocations and of physical handles.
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

std::shared_ptr<PhysicalMemory> physical_at(CUmemGenericAllocationHandle handle);
// The same memory always has the same handle.
CUmemGenericAllocationHandle add_reference(const std::shared_ptr<PhysicalMemory>& memory);

}  // namespace cudapool::sim
