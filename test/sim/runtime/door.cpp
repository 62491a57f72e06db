#include "test/sim/runtime/door.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "test/sim/cudasim.h"

namespace cudapool::sim::runtime {

thread_local constinit Thread this_thread{};

namespace {

constexpr int most_devices = 16;

std::array<std::array<void*, slot_count>, 2> functions;  // The plain and the per-thread forms.
decltype(&cudasim_kernel) find_kernel;
std::array<std::atomic<CUcontext>, most_devices> primaries;
std::atomic<bool> driver_started;

// The steps of the real runtime: one dlsym, an empty name, cuGetProcAddress itself, then the rest.
void load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return;
  using Lookup = decltype(&cuGetProcAddress_v2);
  auto look_up = reinterpret_cast<Lookup>(dlsym(library, "cuGetProcAddress_v2"));
  find_kernel = reinterpret_cast<decltype(find_kernel)>(dlsym(library, "cudasim_kernel"));
  if (look_up == nullptr) return;
  const auto find = [&](const char* symbol, int version, cuuint64_t flags) {
    std::array<char, 64> name{};
    base_name(symbol).copy(name.data(), name.size() - 1);
    void* function = nullptr;
    CUdriverProcAddressQueryResult status{};
    look_up(name.data(), &function, version, flags, &status);
    return function;
  };
  int driver_version = 0;
  find("", 0, 0);
  find("cuGetProcAddress", 11030, 0);
  if (void* tell = find("cuDriverGetVersion", 2020, 0)) {
    reinterpret_cast<decltype(&cuDriverGetVersion)>(tell)(&driver_version);
  }
  if (driver_version >= 12000)
    look_up = reinterpret_cast<Lookup>(find("cuGetProcAddress", 12000, 0));
  if (look_up == nullptr) return;
  // An older driver would answer with an older form of the call, which takes other parameters.
  const auto load = [&](Slot slot, const char* symbol, int version, bool has_per_thread_form) {
    if (version > driver_version) return;
    functions[0][slot] = functions[1][slot] = find(symbol, version, CU_GET_PROC_ADDRESS_DEFAULT);
    if (!has_per_thread_form) return;
    functions[1][slot] =
        find(symbol, std::max(version, 7000), CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  };
#define CALL(symbol, version) load(slot_##symbol, #symbol, version, false);
#define STREAM_CALL(symbol, version, suffix, arity) load(slot_##symbol, #symbol, version, true);
#include "test/sim/driver_calls.inc"
}

int device_with_primary(CUcontext context) {
  for (int device = 0; context != nullptr && device < most_devices; ++device) {
    if (primaries[device] == context) return device;
  }
  return -1;
}

// A context that the program made current through the driver is used as it is.
cudaError_t start_context() {
  CUcontext current = nullptr;
  if (const auto code = DRIVER(cuCtxGetCurrent)(&current)) return code;
  const int device = current == nullptr ? this_thread.device : device_with_primary(current);
  if (device < 0) return cudaSuccess;
  CUcontext primary = nullptr;
  if (const auto code = primary_context(device, &primary)) return code;
  return current == nullptr ? DRIVER(cuCtxSetCurrent)(primary) : cudaSuccess;
}

}  // namespace

void* driver_function(Slot slot) { return functions[this_thread.in_per_thread_form ? 1 : 0][slot]; }

CUfunction driver_kernel(const char* name) {
  return find_kernel == nullptr ? nullptr : static_cast<CUfunction>(find_kernel(name));
}

cudaError_t prepare(Needs needs) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  this_thread.in_per_thread_form = std::exchange(this_thread.entering_per_thread_form, false);
  pthread_once(&once, load_driver);
  if (driver_function(slot_cuInit) == nullptr) return cudaErrorInsufficientDriver;
  if (needs == Needs::library) return cudaSuccess;
  if (!driver_started) {
    if (const auto code = DRIVER(cuInit)(0)) return code;
    driver_started = true;
  }
  return needs == Needs::context ? start_context() : cudaSuccess;
}

cudaError_t remember(cudaError_t code) {
  if (code != cudaSuccess && code != cudaErrorNotReady) this_thread.last_error = code;
  return code;
}

cudaError_t primary_context(int device, CUcontext* context) {
  unsigned flags = 0;
  int active = 0;
  if (const auto code = DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active)) return code;
  if (device >= most_devices) return cudaErrorInvalidDevice;
  *context = primaries[device];
  if (active != 0 && *context != nullptr) return cudaSuccess;
  if (const auto code = DRIVER(cuDevicePrimaryCtxRetain)(context, device)) return code;
  // The runtime holds one reference, however often it starts the context.
  const bool held = primaries[device].exchange(*context) != nullptr;
  return held ? DRIVER(cuDevicePrimaryCtxRelease)(device) : cudaSuccess;
}

cudaError_t current_device(int* device) {
  CUcontext current = nullptr;
  if (const auto code = DRIVER(cuCtxGetCurrent)(&current)) return code;
  *device = current == nullptr ? this_thread.device : device_with_primary(current);
  return *device >= 0 ? cudaSuccess : DRIVER(cuCtxGetDevice)(device);
}

}  // namespace cudapool::sim::runtime
