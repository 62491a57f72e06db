// Preloaded after the pool, this makes the simulated driver's allocator as slow as a real one.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

namespace {

template <typename... Arguments>
CUresult slowly(const char* name, Arguments... arguments) {
  usleep(2000);
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  return reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...);
}

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* out, size_t bytes) { return slowly(__func__, out, bytes); }

CUresult cuMemAllocManaged(CUdeviceptr* out, size_t bytes, unsigned flags) {
  return slowly(__func__, out, bytes, flags);
}

CUresult cuMemHostAlloc(void** out, size_t bytes, unsigned flags) {
  return slowly(__func__, out, bytes, flags);
}

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t bytes, CUstream stream) {
  return slowly(__func__, out, bytes, stream);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return slowly(__func__, out, bytes, properties, flags);
}
