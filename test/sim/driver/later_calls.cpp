// Calls of drivers after CUDA 13.0, and two that stand for those of a driver yet to come.
#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {
namespace {

template <class Call>
CUresult as_another_name(const char* symbol, const Call& call) {
  const bool is_per_thread = this_thread.entering_per_thread_form;
  if (const CUresult result = enter(symbol, [] {}); result != CUDA_SUCCESS) return result;
  this_thread.entering_per_thread_form = is_per_thread;
  return call();
}

}  // namespace

extern "C" {

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void* data, unsigned) {
  return as_another_name(__func__, [&] { return cuLaunchHostFunc(stream, function, data); });
}

// The work that such a capture gathers is for a graphics API, which the simulation lacks.
CUresult cuStreamBeginCaptureToCig(CUstream stream, CUstreamCigCaptureParams*) {
  return as_another_name(
      __func__, [&] { return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED); });
}

CUresult cuStreamEndCaptureToCig(CUstream stream) {
  CUgraph graph = nullptr;
  const CUresult result =
      as_another_name(__func__, [&] { return cuStreamEndCapture(stream, &graph); });
  return result == CUDA_SUCCESS ? cuGraphDestroy(graph) : result;
}

CUresult cuStreamBeginFutureCapture(CUstream stream, int, int, int, int, int,
                                    CUstreamCaptureMode mode) {
  return as_another_name(__func__, [&] { return cuStreamBeginCapture_v2(stream, mode); });
}

CUresult cuMemFreeFuture(CUdeviceptr address) {
  return as_another_name(__func__, [&] { return cuMemFree_v2(address); });
}

}  // extern "C"
}  // namespace cudapool::sim
