// Streams, events and host functions.
#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return forward(DRIVER(cuStreamCreate), stream, 0);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return forward(DRIVER(cuStreamCreate), stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return forward(DRIVER(cuStreamCreateWithPriority), stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return forward(DRIVER(cuStreamDestroy_v2), stream);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return forward(DRIVER(cuStreamGetId), stream, id);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return forward(DRIVER(cuStreamGetDevice), stream, device);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return forward(DRIVER(cuStreamGetFlags), stream, flags);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return forward(DRIVER(cuStreamGetPriority), stream, priority);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return forward(DRIVER(cuStreamQuery), stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return forward(DRIVER(cuStreamSynchronize), stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return forward(DRIVER(cuStreamWaitEvent), stream, event, flags);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return forward(DRIVER(cuStreamAddCallback), stream, reinterpret_cast<CUstreamCallback>(callback),
                 data, flags);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return forward(DRIVER(cuLaunchHostFunc), stream, function, data);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return forward(DRIVER(cuEventCreate), event, 0); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return forward(DRIVER(cuEventCreate), event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return forward(DRIVER(cuEventDestroy_v2), event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return forward(DRIVER(cuEventRecord), event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return forward(DRIVER(cuEventRecordWithFlags), event, stream, flags);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return forward(DRIVER(cuEventQuery), event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return forward(DRIVER(cuEventSynchronize), event);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return forward(DRIVER(cuEventElapsedTime), milliseconds, start, end);
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
