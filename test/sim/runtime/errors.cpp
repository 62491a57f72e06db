// The last error, and the names of errors.
#include <utility>

#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
namespace {

const char* describe(cudaError_t code, bool by_name) {
#define RUNTIME_ERROR(runtime, text) \
  case runtime:                      \
    return by_name ? #runtime : (text);
#define ERROR_CODE(driver, runtime, text) RUNTIME_ERROR(runtime, text)
  switch (code) {
#include "test/sim/error_codes.inc"
    RUNTIME_ERROR(cudaErrorInvalidPitchValue, "invalid pitch argument")
    RUNTIME_ERROR(cudaErrorInvalidSymbol, "invalid device symbol")
    RUNTIME_ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy")
    RUNTIME_ERROR(cudaErrorInvalidDeviceFunction, "invalid device function")
    RUNTIME_ERROR(cudaErrorInsufficientDriver,
                  "CUDA driver version is insufficient for CUDA runtime version")
    RUNTIME_ERROR(cudaErrorCallRequiresNewerDriver,
                  "API call is not supported in the installed CUDA driver")
    default:
      return "unrecognized error code";
  }
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(this_thread.last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return this_thread.last_error; }
const char* cudaGetErrorName(cudaError_t code) { return describe(code, true); }
const char* cudaGetErrorString(cudaError_t code) { return describe(code, false); }

}  // extern "C"
}  // namespace cudapool::sim::runtime
