// cuMemCreate and cuMemMap. Contents stay with the address, and do not follow the physical handle.
#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

bool is_whole_pages(std::size_t bytes) { return bytes != 0 && bytes % page_bytes == 0; }

bool is_reserved(CUdeviceptr address, std::size_t bytes) {
  const auto after = machine().reservations.upper_bound(address);
  if (after == machine().reservations.begin()) return false;
  const Region& region = *std::prev(after)->second;
  return bytes <= region.bytes() && address - region.address() <= region.bytes() - bytes;
}

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return enter(__func__, [&] {
    require(properties != nullptr);
    out(bytes) = page_bytes;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return enter(__func__, [&] {
    require(handle != nullptr && is_whole_pages(bytes) && flags == 0);
    require(out(properties).location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    Device& device = device_at(properties->location.id);
    const auto memory =
        std::make_shared<PhysicalMemory>(PhysicalMemory{&device, Ballast(device.card)});
    resize_or_refuse(memory->pages, bytes);
    *handle = address_of(machine().physical.add(memory));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return enter(__func__, [&] { machine().physical.remove(pointer_to(handle)); });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return enter(__func__, [&] {
    require(address != nullptr && is_whole_pages(bytes) && flags == 0);
    require(alignment <= page_bytes, CUDA_ERROR_NOT_SUPPORTED);
    const auto region = machine().foreign.take(bytes);
    require(region != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
    machine().reservations[*address = region->address()] = region;
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    require(is_reserved(address, bytes) && machine().reservations.erase(address) != 0);
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return enter(__func__, [&] {
    const auto memory = machine().physical.at(pointer_to(handle));
    require(offset == 0 && flags == 0 && is_whole_pages(bytes) && bytes <= memory->pages.bytes());
    require(is_reserved(address, bytes) && allocation_holding(address) == nullptr);
    add_allocation({.kind = Kind::mapped,
                    .base = address,
                    .bytes = bytes,
                    .device = memory->device,
                    .physical = memory});
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    for (CUdeviceptr next = address; next < address + bytes;) {
      require(allocation_starting_at(next).kind == Kind::mapped);
      next += remove_allocation(next).bytes;
    }
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* grants,
                        size_t count) {
  return enter(__func__, [&] {
    require(grants != nullptr && count > 0 && is_reserved(address, bytes));
    require(allocation_starting_at(address).kind == Kind::mapped);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
