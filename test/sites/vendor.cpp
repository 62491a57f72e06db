// A stand-in for a vendor's library: one call allocates at several places, far below its entry.
#include <cuda_runtime_api.h>

namespace {

void descend(int depth) {
  void* block = nullptr;
  if (depth > 0) return descend(depth - 1);
  cudaMalloc(&block, 1 << 20);
  cudaMalloc(&block, 2 << 20);
}

}  // namespace

extern "C" void vendor_create(int depth) {
  descend(depth);
  descend(depth + 1);
}
