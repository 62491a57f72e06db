#include <cuda_runtime_api.h>

extern "C" bool make_table() {
  void* table = nullptr;
  return cudaMalloc(&table, 3 << 20) == cudaSuccess;  // site: plugin
}

extern "C" bool make_index() {
  void* index = nullptr;
  return cudaMalloc(&index, 1 << 20) == cudaSuccess;  // site: index
}

extern "C" bool use_scratch() {
  void* scratch = nullptr;
  return cudaMalloc(&scratch, 1 << 20) == cudaSuccess && cudaFree(scratch) == cudaSuccess;
}
