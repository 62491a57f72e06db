// A user's own native library, between Python frames and below them.
#include <cuda_runtime_api.h>

extern "C" void bridge_call(void (*callback)()) {
  callback();  // site: call
}

extern "C" void bridge_allocate(size_t bytes) {
  void* block = nullptr;
  cudaMalloc(&block, bytes);  // site: allocate
}
