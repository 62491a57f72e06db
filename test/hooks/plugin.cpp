// With RTLD_DEEPBIND, these calls bind to the runtime and the driver past any preloaded library.
#include <cuda.h>
#include <cuda_runtime_api.h>

extern "C" {

int plugin_allocate(void** block, size_t bytes) { return cudaMalloc(block, bytes); }
int plugin_free(void* block) { return cudaFree(block); }
int plugin_driver_free(void* block) { return cuMemFree(reinterpret_cast<CUdeviceptr>(block)); }
int plugin_begin_capture(CUstream stream) {
  return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

}  // extern "C"
