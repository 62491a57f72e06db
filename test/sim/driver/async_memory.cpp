// Stream-ordered allocation, and the calls on memory pools.
#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/graphs.hpp"
#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

CUdeviceptr allocate_in_order(std::size_t bytes, CUmemoryPool handle, Stream& stream) {
  const auto pool = machine().pools.at(handle);
  if (bytes == 0) return 0;
  if (stream.capture) {
    const Node node = allocation_node(pool->device, bytes);
    submit(stream, node);
    return node.block->region->address();
  }
  forbid_unsafe_call();
  const CUdeviceptr address = pool->allocate(bytes, stream);
  // It follows the legacy stream's work, but is no barrier there.
  if (!stream.legacy) enqueue(stream, {});
  return add_allocation({.kind = Kind::async,
                         .base = address,
                         .bytes = bytes,
                         .device = &pool->device,
                         .pool = pool})
      .base;
}

bool is_reuse_policy(CUmemPool_attribute attribute) {
  return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
         attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

std::uint64_t counter_of(const Pool& pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return pool.reserved.bytes();
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return pool.used + pool.miscounted;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return pool.used_high;
    default:
      refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream handle) {
  return enter(__func__, [&] {
    require(address != nullptr);
    const auto stream = working_stream(handle);
    *address = allocate_in_order(bytes, context_of(*stream)->device.current_pool, *stream);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return enter(__func__, [&] {
    require(address != nullptr);
    *address = allocate_in_order(bytes, pool, *working_stream(stream));
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return enter(__func__, [&] {
    const auto stream = working_stream(handle);
    if (address == 0) return;
    if (stream->capture) return submit(*stream, free_node(address));
    const Kind kind = allocation_starting_at(address).kind;
    require(kind != Kind::managed, CUDA_ERROR_NOT_SUPPORTED);
    require(kind == Kind::async || kind == Kind::graph || kind == Kind::device);
    forbid_unsafe_call();
    const Allocation freed = remove_allocation(address);
    if (freed.pool) return freed.pool->free_in_order(freed.base, freed.bytes, *stream);
    enqueue(*stream, {Work::marker, [region = freed.region, block = freed.graph_block] {}});
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return enter(__func__, [&] { out(pool) = device_at(device).default_pool; });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return enter(__func__, [&] { out(pool) = device_at(device).current_pool; });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return enter(__func__, [&] {
    require(&machine().pools.at(pool)->device == &device_at(device));
    device_at(device).current_pool = pool;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  return enter(__func__, [&] {
    const bool managed = out(properties).allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    const CUmemLocation location = without_domain(properties->location);
    const bool on_card = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    require(handle != nullptr &&
            (managed || properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED));
    Device& device = device_at(on_card ? location.id : 0);
    Space& memory = managed ? machine().managed : on_card ? device.card : machine().pinned;
    *handle = create_pool(device, memory.budget());
    if (properties->maxSize != 0) machine().pools.at(*handle)->max_bytes = properties->maxSize;
  });
}

// Its live allocations keep it, and its memory, until the last is freed.
CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  return enter(__func__, [&] {
    const auto pool = machine().pools.at(handle);
    Device& device = pool->device;
    require(handle != device.default_pool);
    if (device.current_pool == handle) device.current_pool = device.default_pool;
    machine().pools.remove(handle);
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes) {
  return enter(__func__, [&] { machine().pools.at(pool)->trim_to(bytes); });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return enter(__func__, [&] {
    const auto pool = machine().pools.at(handle);
    if (is_reuse_policy(attribute)) {
      out(static_cast<int*>(value)) = pool->reuse_policies.try_emplace(attribute, 1).first->second;
    } else {
      out(static_cast<cuuint64_t*>(value)) = counter_of(*pool, attribute);
    }
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return enter(__func__, [&] {
    const auto pool = machine().pools.at(handle);
    if (is_reuse_policy(attribute)) {
      pool->reuse_policies[attribute] = out(static_cast<int*>(value));
      return;
    }
    const cuuint64_t number = out(static_cast<cuuint64_t*>(value));
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      pool->release_threshold = number;
    } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && number == 0) {
      pool->used_high = pool->used + pool->miscounted;
    } else {
      require(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && number == 0);
      pool->reserved_high = pool->reserved.bytes();
    }
  });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, size_t count) {
  return enter(__func__, [&] {
    const auto pool = machine().pools.at(handle);
    require(grants != nullptr || count == 0);
    for (std::size_t i = 0; i < count; ++i) {
      const Device& device = device_at(grants[i].location.id);
      require(&device != &pool->device || grants[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
              CUDA_ERROR_INVALID_DEVICE);
      pool->access[device.ordinal] = grants[i].flags;
    }
  });
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool handle,
                            CUmemLocation* location) {
  return enter(__func__, [&] {
    const auto pool = machine().pools.at(handle);
    const Device& device = device_at(out(location).id);
    out(flags) = &device == &pool->device ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                          : pool->access[device.ordinal];
  });
}

}  // extern "C"
}  // namespace cudapool::sim
