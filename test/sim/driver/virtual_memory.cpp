// Reserved addresses, physical handles, and the mappings between them. No call here waits.
#include <bit>

#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

bool is_whole_pages(std::size_t bytes) { return bytes != 0 && bytes % page_bytes == 0; }

bool is_reserved(CUdeviceptr address, std::size_t bytes) {
  const auto after = machine().reservations.upper_bound(address);
  if (after == machine().reservations.begin()) return false;
  const auto& [start, reservation] = *std::prev(after);
  return bytes <= reservation.bytes && address - start <= reservation.bytes - bytes;
}

bool is_unmapped(CUdeviceptr address, std::size_t bytes) {
  const auto next = machine().allocations.lower_bound(address);
  return allocation_holding(address) == nullptr &&
         (next == machine().allocations.end() || next->first - address >= bytes);
}

// Refuses unless whole mappings fill the range.
std::vector<Allocation*> mappings_filling(CUdeviceptr address, std::size_t bytes) {
  require(bytes != 0);
  std::vector<Allocation*> mappings;
  for (std::size_t done = 0; done < bytes; done += mappings.back()->bytes) {
    Allocation& mapping = allocation_starting_at(address + done);
    require(mapping.kind == Kind::mapped && mapping.bytes <= bytes - done);
    mappings.push_back(&mapping);
  }
  return mappings;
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
    const CUmemLocation location = without_domain(out(properties).location);
    const bool on_host = location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    require(on_host || location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    require(!on_host || location.id == 0);
    Device& device = device_at(location.id);
    const auto memory = std::make_shared<PhysicalMemory>(
        device, on_host ? machine().pinned.budget() : device.memory, bytes);
    memory->properties = *properties;
    memory->on_host = on_host;
    memory->exportable =
        (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) != 0;
    resize_or_refuse(memory->pages, bytes);
    auto& file = machine().page_file;
    if (!file) file = std::make_shared<PageFile>();
    memory->offset = file->extend(bytes);
    memory->file = file;
    *handle = add_reference(memory);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return enter(__func__, [&] {
    if (--physical_at(handle)->references == 0) machine().physical.erase(handle);
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return enter(__func__, [&] {
    const Allocation& mapping = out(allocation_holding(address_of(address)));
    require(handle != nullptr && mapping.kind == Kind::mapped);
    *handle = add_reference(mapping.physical);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return enter(__func__, [&] { out(properties) = physical_at(handle)->properties; });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return enter(__func__, [&] {
    require(address != nullptr && is_whole_pages(bytes) && flags == 0);
    require(alignment == 0 || std::has_single_bit(alignment));
    alignment = std::max(alignment, page_bytes);
    require(std::max(bytes, alignment) < std::uint64_t{1} << 47, CUDA_ERROR_OUT_OF_MEMORY);
    const std::uint64_t padded = bytes + alignment - page_bytes;
    auto region = machine().foreign.take(padded);
    if (!region) region = lease_addresses(padded);
    *address = round_up(region->address(), alignment);
    machine().reservations[*address] = {bytes, region};
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    const auto found = machine().reservations.find(address);
    require(found != machine().reservations.end() && found->second.bytes == bytes);
    require(is_unmapped(address, bytes));
    machine().reservations.erase(found);
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return enter(__func__, [&] {
    const auto memory = physical_at(handle);
    require(flags == 0 && is_whole_pages(bytes) && address % page_bytes == 0);
    require(offset == 0 && bytes == memory->bytes, CUDA_ERROR_NOT_SUPPORTED);
    require(is_reserved(address, bytes) && is_unmapped(address, bytes));
    memory->map_at(address);
    add_allocation({.kind = Kind::mapped,
                    .base = address,
                    .bytes = bytes,
                    .device = &memory->device,
                    .physical = memory});
  });
}

// Work that is still queued finds blank memory there, and no longer reaches the handle's bytes.
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    const auto mappings = mappings_filling(address, bytes);
    require(map_blank(pointer_to(address), bytes) != nullptr, CUDA_ERROR_OPERATING_SYSTEM);
    for (const Allocation* mapping : mappings) remove_allocation(mapping->base);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* grants,
                        size_t count) {
  return enter(__func__, [&] {
    require(grants != nullptr && count > 0);
    for (Allocation* mapping : mappings_filling(address, bytes)) {
      for (std::size_t i = 0; i < count; ++i) {
        const std::pair<int, int> user{grants[i].location.type, grants[i].location.id};
        mapping->granted.insert(user);
        if (grants[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) mapping->granted.erase(user);
      }
    }
  });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location,
                        CUdeviceptr address) {
  return enter(__func__, [&] {
    const Allocation& mapping = out(allocation_holding(address));
    require(mapping.kind == Kind::mapped);
    const bool may_use = mapping.granted.contains({out(location).type, location->id});
    out(flags) = may_use ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
  });
}

}  // extern "C"
}  // namespace cudapool::sim
