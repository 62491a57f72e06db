// What code built by nvcc calls to register and launch kernels. Only their names are kept.
#include "test/sim/runtime/kernels.hpp"

#include <map>
#include <mutex>
#include <string>

#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
namespace {

struct Registry {
  std::mutex lock;
  std::map<const void*, std::string> names;  // By the address of the kernel's host stub.
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

struct Configuration {
  uint3 grid;
  uint3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local constinit Configuration next_launch{};

CUfunction function_for(const void* stub) {
  const std::lock_guard held(registry().lock);
  const auto found = registry().names.find(stub);
  return found == registry().names.end() ? nullptr : driver_kernel(found->second.c_str());
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* image) { return static_cast<void**>(image); }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  const std::lock_guard held(registry().lock);
  registry().names[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  next_launch = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  *grid = next_launch.grid;
  *block = next_launch.block;
  *shared_bytes = next_launch.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = next_launch.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return enter([&] {
    CUfunction function = function_for(stub);
    if (function == nullptr) return cudaErrorInvalidDeviceFunction;
    return DRIVER(cuLaunchKernel)(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                  shared_bytes, stream, arguments, nullptr);
  });
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return enter([&] {
    if (attributes == nullptr) return cudaErrorInvalidValue;
    if (function_for(stub) == nullptr) return cudaErrorInvalidDeviceFunction;
    *attributes = {};
    attributes->maxThreadsPerBlock = 1024;
    attributes->ptxVersion = attributes->binaryVersion = 90;
    return cudaSuccess;
  });
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
