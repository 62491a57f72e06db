// Memory from cuMemCreate.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

CUresult mem_create(CUmemGenericAllocationHandle* out, std::size_t bytes,
                    const CUmemAllocationProp* properties, unsigned long long flags) noexcept;
CUresult mem_release(CUmemGenericAllocationHandle handle) noexcept;
CUresult mem_map(CUdeviceptr address, std::size_t bytes, std::size_t offset,
                 CUmemGenericAllocationHandle handle, unsigned long long flags) noexcept;
CUresult mem_unmap(CUdeviceptr address, std::size_t bytes) noexcept;
CUresult mem_get_properties_from_handle(CUmemAllocationProp* out,
                                        CUmemGenericAllocationHandle handle) noexcept;
CUresult mem_retain_allocation_handle(CUmemGenericAllocationHandle* out, void* address) noexcept;

// The hook for a call that gives one more reference to a handle, which may be this process's own.
template <auto entry, typename... Arguments>
CUresult retaining(CUmemGenericAllocationHandle* out, Arguments... arguments) noexcept {
  const CUresult result = (driver().*entry)(out, arguments...);
  Process* process = result == CUDA_SUCCESS ? Process::running() : nullptr;
  if (process != nullptr) process->mappings().retained(*out);
  return result;
}

}  // namespace cudapool
