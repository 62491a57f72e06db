// The tables of allocations and of physical handles.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

// Since CUDA 13.4 a location may be a part of a device: type 6, with the device in the id's low
// byte.
inline CUmemLocation without_domain(CUmemLocation location) {
  if (static_cast<int>(location.type) != 6 || machine().settings.driver_version < 13040) {
    return location;
  }
  return {CU_MEM_LOCATION_TYPE_DEVICE, {location.id & 0xff}};
}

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
