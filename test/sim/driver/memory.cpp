// Device, managed and pinned memory that is allocated and freed at once, not in stream order.
#include "test/sim/driver/memory.hpp"

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/graphs.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

CUdeviceptr allocate_now(Kind kind, std::size_t bytes, unsigned flags = 0) {
  const auto context = working_context()->root().shared_from_this();
  require(bytes != 0);
  forbid_unsafe_call();
  Space& space = kind == Kind::device   ? context->device.card
                 : kind == Kind::pinned ? machine().pinned
                                        : machine().managed;
  auto region = space.take(bytes);
  if (!region && kind == Kind::device) {
    reclaim_or_refuse(space.budget(), [&] {
      region = space.take(bytes);
      return region != nullptr;
    });
  }
  require(region != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  return add_allocation({.kind = kind,
                         .base = region->address(),
                         .bytes = bytes,
                         .device = &context->device,
                         .region = region,
                         .context = context,
                         .flags = flags,
                         .sync_memops = kind == Kind::managed ? 1U : 0U})
      .base;
}

void allocate_pinned(void** pointer, std::size_t bytes, unsigned flags) {
  working_context();
  require(pointer != nullptr && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
  *pointer = bytes == 0 ? nullptr : pointer_to(allocate_now(Kind::pinned, bytes, flags));
}

// Waits for the block's own context, whichever is current, and for its peers.
void wait_and_free(CUdeviceptr address) {
  const auto owner = allocation_starting_at(address).context;
  require_no_fault(*owner);
  forbid_unsafe_call();
  const Allocation freed = remove_allocation(address);
  std::vector<std::shared_ptr<Context>> users{owner};
  for (const auto& [handle, context] : machine().contexts.all()) {
    if (!freed.on_host() && context->peers.count(owner->id) != 0) users.push_back(context);
  }
  for (const auto& user : users) finish_all(*user);
  require_no_fault(*owner);
}

const Allocation& host_allocation_holding(void* pointer) {
  const Allocation* allocation = allocation_holding(address_of(pointer));
  require(allocation != nullptr && allocation->on_host());
  return *allocation;
}

}  // namespace

Allocation& add_allocation(Allocation allocation) {
  allocation.buffer_id = machine().next_id();
  Allocation& slot = machine().allocations[allocation.base];
  return slot = std::move(allocation);
}

Allocation* allocation_holding(CUdeviceptr address) {
  auto& allocations = machine().allocations;
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation& candidate = std::prev(after)->second;
  return address - candidate.base < candidate.bytes ? &candidate : nullptr;
}

Allocation& allocation_starting_at(CUdeviceptr address) {
  const auto found = machine().allocations.find(address);
  require(found != machine().allocations.end());
  return found->second;
}

Allocation remove_allocation(CUdeviceptr address) {
  Allocation allocation = std::move(allocation_starting_at(address));
  machine().allocations.erase(address);
  if (allocation.graph_block) end_use(*allocation.graph_block);
  return allocation;
}

std::shared_ptr<PhysicalMemory> physical_at(CUmemGenericAllocationHandle handle) {
  const auto found = machine().physical.find(handle);
  require(found != machine().physical.end());
  return found->second;
}

CUmemGenericAllocationHandle add_reference(const std::shared_ptr<PhysicalMemory>& memory) {
  ++memory->references;
  return machine().physical.emplace(address_of(memory.get()), memory).first->first;
}

extern "C" {

CUresult cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
  return enter(__func__, [&] {
    const Budget& card = working_context()->device.memory;
    put(free_bytes, card.free_bytes());
    put(total_bytes, card.capacity());
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return enter(__func__, [&] {
    require(address != nullptr);
    *address = allocate_now(Kind::device, bytes);
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                            unsigned element_bytes) {
  return enter(__func__, [&] {
    require(address != nullptr && pitch != nullptr);
    require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    const std::size_t row = round_up(width, block_alignment);
    std::size_t bytes = 0;
    require(row >= width);
    require(!__builtin_mul_overflow(row, height, &bytes), CUDA_ERROR_OUT_OF_MEMORY);
    *address = allocate_now(Kind::device, bytes);
    *pitch = row;
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    require(address != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    *address = allocate_now(Kind::managed, bytes);
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return enter(__func__, [&] {
    if (address == 0) return;
    forbid_unsafe_call();
    const Kind kind = allocation_starting_at(address).kind;
    if (kind == Kind::device || kind == Kind::managed) return wait_and_free(address);
    require(kind == Kind::async || kind == Kind::graph);
    const Allocation freed = remove_allocation(address);
    if (freed.pool) freed.pool->free_now(freed.base, freed.bytes);
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return enter(__func__, [&] { allocate_pinned(pointer, bytes, flags); });
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) {
  return enter(__func__, [&] { allocate_pinned(pointer, bytes, 0); });
}

CUresult cuMemFreeHost(void* pointer) {
  return enter(__func__, [&] {
    if (pointer == nullptr) return;
    require(allocation_starting_at(address_of(pointer)).kind == Kind::pinned);
    wait_and_free(address_of(pointer));
  });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    const auto context = working_context()->root().shared_from_this();
    const CUdeviceptr base = address_of(pointer);
    require(pointer != nullptr && bytes != 0);
    forbid_unsafe_call();
    const Allocation* known = allocation_holding(base);
    require(known == nullptr || known->kind == Kind::registered);
    const auto next = machine().allocations.lower_bound(base);
    const bool overlaps = next != machine().allocations.end() && next->first - base < bytes;
    require(known == nullptr && !overlaps, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    add_allocation({.kind = Kind::registered,
                    .base = base,
                    .bytes = bytes,
                    .device = &context->device,
                    .context = context,
                    .flags = flags});
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return enter(__func__, [&] {
    const Allocation* known = allocation_holding(address_of(pointer));
    require(known != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    require(known->kind == Kind::registered);
    wait_and_free(address_of(pointer));
  });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  return enter(__func__, [&] {
    require(flags == 0);
    host_allocation_holding(pointer);
    out(address) = address_of(pointer);
  });
}

// With unified addressing all pinned memory is mapped, whatever was asked for.
CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
  return enter(__func__, [&] {
    out(flags) = host_allocation_holding(pointer).flags | CU_MEMHOSTALLOC_DEVICEMAP;
  });
}

}  // extern "C"
}  // namespace cudapool::sim
