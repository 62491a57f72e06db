// Questions about a pointer, answered for the program's block and not for its chunk.
#pragma once

#include "shim/driver/cuda.hpp"

namespace cudapool {

CUresult mem_get_address_range(CUdeviceptr* base, std::size_t* size, CUdeviceptr pointer) noexcept;
CUresult pointer_get_attribute(void* value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) noexcept;
CUresult pointer_get_attributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr pointer) noexcept;
CUresult pointer_set_attribute(const void* value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) noexcept;
CUresult mem_get_handle_for_address_range(void* out, CUdeviceptr pointer, std::size_t bytes,
                                          CUmemRangeHandleType type,
                                          unsigned long long flags) noexcept;
CUresult mem_host_get_flags(unsigned* flags, void* pointer) noexcept;
CUresult mem_host_get_device_pointer(CUdeviceptr* out, void* pointer, unsigned flags) noexcept;

}  // namespace cudapool
