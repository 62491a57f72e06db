// A library with a runtime of its own, as a Python extension has. It holds one block for its life.
#include <cuda_runtime_api.h>

namespace {

void* lifelong = nullptr;

[[gnu::constructor]] void start() { cudaMalloc(&lifelong, 1000); }
[[gnu::destructor]] void end() { cudaFree(lifelong); }

}  // namespace

// Returns the number of the first step that went wrong, or 0.
extern "C" int exercise() {
  if (lifelong == nullptr) return 1;
  // Another runtime's error must not show here.
  if (cudaGetLastError() != cudaSuccess) return 2;
  for (int time = 0; time < 50; ++time) {
    void* block = nullptr;
    if (cudaMalloc(&block, 4096) != cudaSuccess || cudaFree(block) != cudaSuccess) return 3;
  }
  if (cudaFree(static_cast<char*>(lifelong) + 1) != cudaErrorInvalidValue) return 4;
  return cudaGetLastError() == cudaErrorInvalidValue ? 0 : 5;
}
