// cuda.h with every version of a call declared under its exported name, and no renaming macros.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <string_view>

#if CUDA_VERSION < 13010
struct CUstreamCigCaptureParams;
#endif

// Calls that the header may be too old for. The last two stand for those of a driver yet to come.
extern "C" {
CUresult cuLaunchHostFunc_v2(CUstream, CUhostFn, void* data, unsigned mode);
CUresult cuStreamBeginCaptureToCig(CUstream, CUstreamCigCaptureParams*);
CUresult cuStreamEndCaptureToCig(CUstream);
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUmemcpyAttributes*, CUstream);
CUresult cuStreamBeginFutureCapture(CUstream, int, int, int, int, int, CUstreamCaptureMode);
CUresult cuMemFreeFuture(CUdeviceptr);
}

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
