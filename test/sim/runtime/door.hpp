// The runtime's way to the driver, and what every runtime call does around its body.
#pragma once

#include <cuda_runtime_api.h>

#include "test/sim/driver_api.hpp"

namespace cudapool::sim::runtime {

enum Slot {
#define CALL(symbol, version) slot_##symbol,
#define STREAM_CALL(symbol, version, suffix, arity) slot_##symbol,
#include "test/sim/driver_calls.inc"
  slot_count
};

struct Thread {
  cudaError_t last_error;
  int device;
  bool entering_per_thread_form;
  bool in_per_thread_form;
};
extern thread_local constinit Thread this_thread;

// Null if the driver lacks the call.
void* driver_function(Slot slot);
CUfunction driver_kernel(const char* name);

template <class Function>
struct DriverCall;

template <class... Parameters>
struct DriverCall<CUresult(Parameters...)> {
  cudaError_t operator()(Parameters... arguments) const {
    const auto function = reinterpret_cast<CUresult (*)(Parameters...)>(driver_function(slot));
    if (function == nullptr) return cudaErrorCallRequiresNewerDriver;
    return static_cast<cudaError_t>(function(arguments...));
  }
  Slot slot;
};

// The driver's call as cuGetProcAddress gave it, returning the runtime's code of the same number.
#define DRIVER(symbol) (DriverCall<decltype(symbol)>{slot_##symbol})

enum class Needs { library, driver, context };

cudaError_t prepare(Needs needs);
// Keeps a failure for cudaGetLastError.
cudaError_t remember(cudaError_t code);

template <class Body>
cudaError_t enter(Body body, Needs needs = Needs::context) {
  const cudaError_t code = prepare(needs);
  return remember(code != cudaSuccess ? code : body());
}

// For a call that differs from the driver's only in its name.
template <class Call, class... Arguments>
cudaError_t forward(Call call, Arguments... arguments) {
  return enter([&] { return call(arguments...); });
}

// The two interfaces have many types that differ in name alone.
template <class To, class From>
To* as(From* pointer) {
  static_assert(sizeof(To) == sizeof(From));
  return reinterpret_cast<To*>(pointer);
}

// Starts the device's primary context if it is not running, as after a reset.
cudaError_t primary_context(int device, CUcontext* context);
cudaError_t current_device(int* device);

}  // namespace cudapool::sim::runtime
