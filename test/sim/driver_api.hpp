// cuda.h with every version of a call declared under its exported name, and no renaming macros.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <string_view>

namespace cudapool::sim {

// "cuMemcpyHtoD_v2_ptds" gives "cuMemcpyHtoD", the name that cuGetProcAddress takes.
constexpr std::string_view base_name(std::string_view symbol) {
  return symbol.substr(0, symbol.find('_'));
}

template <class T>
CUdeviceptr address_of(T* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline char* pointer_to(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

}  // namespace cudapool::sim
