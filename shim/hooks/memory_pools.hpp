// The default pool's counters and controls, as the program would see them if the driver served it.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

CUresult mem_pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                void* value) noexcept;
CUresult mem_pool_set_attribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                void* value) noexcept;
CUresult mem_pool_trim_to(CUmemoryPool pool, std::size_t keep) noexcept;
CUresult mem_pool_set_access(CUmemoryPool pool, const CUmemAccessDesc* access,
                             std::size_t count) noexcept;

CUresult mem_pool_create(CUmemoryPool* pool, const CUmemPoolProps* properties) noexcept;
CUresult mem_pool_destroy(CUmemoryPool pool) noexcept;

void note_location(CUmemoryPool pool, PoolLocation location) noexcept;

template <auto entry>
CUresult pool_of_device(CUmemoryPool* pool, CUdevice ordinal) noexcept {
  const CUresult result = (driver().*entry)(pool, ordinal);
  if (result == CUDA_SUCCESS) note_location(*pool, {Kind::async, ordinal});
  return result;
}

template <auto entry>
CUresult pool_of_location(CUmemoryPool* pool, CUmemLocation* place,
                          CUmemAllocationType type) noexcept {
  const CUresult result = (driver().*entry)(pool, place, type);
  if (result == CUDA_SUCCESS) note_location(*pool, PoolLocation::of(*place, type));
  return result;
}

void check_current_pools() noexcept;

// The hook for any call that may change which pool is a device's current one.
template <auto entry, typename... Arguments>
CUresult changing_pool(Arguments... arguments) noexcept {
  const CUresult result = (driver().*entry)(arguments...);
  check_current_pools();
  return result;
}

}  // namespace cudapool
