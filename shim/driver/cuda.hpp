// The driver's header, with every version of each call under its real symbol name.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#define __CUDA_API_VERSION_INTERNAL_ODR
#include <cuda.h>

#include "allocator/upstream/backing.hpp"
#include "allocator/upstream/card.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

inline Status to_status(CUresult result) { return static_cast<Status>(result); }
inline CUresult to_result(Status status) { return static_cast<CUresult>(status); }
inline Address to_address(const void* pointer) {
  return Address{reinterpret_cast<std::uintptr_t>(pointer)};
}
inline void* to_pointer(Address address) { return reinterpret_cast<void*>(raw(address)); }

}  // namespace cudapool
