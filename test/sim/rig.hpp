// What the tests of the simulated GPU share.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>

#include "test/catch.hpp"
#include "test/sim/cudasim.h"
#include "test/sim/driver_api.hpp"

namespace cudapool::sim {

constexpr std::size_t mebibyte = 1 << 20;

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, flags) == cudaSuccess);
  return stream;
}

inline void* new_block(std::size_t bytes) {
  void* block = nullptr;
  REQUIRE(cudaMalloc(&block, bytes) == cudaSuccess);
  return block;
}

inline void raise_later(cudaStream_t stream, std::atomic<bool>& flag) {
  const auto raise = [](void* target) { *static_cast<std::atomic<bool>*>(target) = true; };
  REQUIRE(cudaLaunchHostFunc(stream, raise, &flag) == cudaSuccess);
}

template <class Value>
Value attribute_of(CUpointer_attribute attribute, CUdeviceptr address) {
  Value value{};
  REQUIRE(cuPointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS);
  return value;
}

inline CUmemAllocationProp on_card() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

inline CUmemGenericAllocationHandle new_handle(std::size_t bytes,
                                               const CUmemAllocationProp& properties = on_card()) {
  CUmemGenericAllocationHandle handle = 0;
  REQUIRE(cuMemCreate(&handle, bytes, &properties, 0) == CUDA_SUCCESS);
  return handle;
}

inline CUdeviceptr new_range(std::size_t bytes) {
  CUdeviceptr range = 0;
  REQUIRE(cudaFree(nullptr) == cudaSuccess);
  REQUIRE(cuMemAddressReserve(&range, bytes, 0, 0, 0) == CUDA_SUCCESS);
  return range;
}

inline void map_for_use(CUdeviceptr address, std::size_t bytes,
                        CUmemGenericAllocationHandle handle) {
  const CUmemAccessDesc grant{on_card().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  REQUIRE(cuMemMap(address, bytes, 0, handle, 0) == CUDA_SUCCESS);
  REQUIRE(cuMemSetAccess(address, bytes, &grant, 1) == CUDA_SUCCESS);
}

inline int byte_at(CUdeviceptr address) {
  unsigned char value = 0;
  REQUIRE(cudaMemcpy(&value, pointer_to(address), 1, cudaMemcpyDefault) == cudaSuccess);
  return value;
}

inline void fill_now(CUdeviceptr address, int value, std::size_t bytes) {
  REQUIRE(cudaMemset(pointer_to(address), value, bytes) == cudaSuccess);
  REQUIRE(cudaStreamSynchronize(nullptr) == cudaSuccess);
}

}  // namespace cudapool::sim
