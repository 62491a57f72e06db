// Devices, their primary contexts, and versions.
#include <utility>

#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
namespace {

void fill_from_attributes(cudaDeviceProp& p, int device) {
  const auto read = [&](cudaDeviceAttr attribute) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, static_cast<CUdevice_attribute>(attribute), device);
    return value;
  };
  p.major = read(cudaDevAttrComputeCapabilityMajor);
  p.minor = read(cudaDevAttrComputeCapabilityMinor);
  p.multiProcessorCount = read(cudaDevAttrMultiProcessorCount);
  p.maxThreadsPerMultiProcessor = read(cudaDevAttrMaxThreadsPerMultiProcessor);
  p.maxThreadsPerBlock = read(cudaDevAttrMaxThreadsPerBlock);
  for (int axis = 0; axis < 3; ++axis) {
    p.maxThreadsDim[axis] = read(static_cast<cudaDeviceAttr>(cudaDevAttrMaxBlockDimX + axis));
    p.maxGridSize[axis] = read(static_cast<cudaDeviceAttr>(cudaDevAttrMaxGridDimX + axis));
  }
  p.warpSize = read(cudaDevAttrWarpSize);
  p.sharedMemPerBlock = read(cudaDevAttrMaxSharedMemoryPerBlock);
  p.memPitch = read(cudaDevAttrMaxPitch);
  p.textureAlignment = read(cudaDevAttrTextureAlignment);
  p.texturePitchAlignment = read(cudaDevAttrTexturePitchAlignment);
  p.pciBusID = read(cudaDevAttrPciBusId);
  p.canMapHostMemory = read(cudaDevAttrCanMapHostMemory);
  p.concurrentKernels = read(cudaDevAttrConcurrentKernels);
  p.unifiedAddressing = read(cudaDevAttrUnifiedAddressing);
  p.managedMemory = read(cudaDevAttrManagedMemory);
  p.concurrentManagedAccess = read(cudaDevAttrConcurrentManagedAccess);
  p.memoryPoolsSupported = read(cudaDevAttrMemoryPoolsSupported);
}

template <class Action>
cudaError_t on_current_device(Action action) {
  const auto run = [&] {
    int device = 0;
    const auto code = current_device(&device);
    return code != cudaSuccess ? code : action(device);
  };
  return enter(run, Needs::driver);
}

template <class Action>
cudaError_t on_primary_context(int device, Action action, Needs needs = Needs::context) {
  const auto run = [&] {
    CUcontext context = nullptr;
    const auto code = primary_context(device, &context);
    return code != cudaSuccess ? code : action(context);
  };
  return enter(run, needs);
}

}  // namespace

extern "C" {

cudaError_t cudaRuntimeGetVersion(int* version) {
  if (version == nullptr) return remember(cudaErrorInvalidValue);
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  return enter([&] { return DRIVER(cuDriverGetVersion)(version); }, Needs::library);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  const auto find = [&] {
    if (flags == cudaEnableDefault && this_thread.in_per_thread_form) {
      flags = cudaEnablePerThreadDefaultStream;
    }
    return DRIVER(cuGetProcAddress_v2)(name, function, static_cast<int>(version), flags,
                                       as<CUdriverProcAddressQueryResult>(status));
  };
  return enter(find, Needs::library);
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return enter([&] { return DRIVER(cuDeviceGetCount)(count); }, Needs::driver);
}

cudaError_t cudaGetDevice(int* device) {
  return on_current_device([&](int current) {
    if (device == nullptr) return cudaErrorInvalidValue;
    *device = current;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  const auto make_current = [&](CUcontext context) {
    this_thread.device = device;
    return DRIVER(cuCtxSetCurrent)(context);
  };
  return on_primary_context(device, make_current, Needs::driver);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return on_current_device(
      [&](int device) { return DRIVER(cuDevicePrimaryCtxSetFlags_v2)(device, flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) { return forward(DRIVER(cuCtxGetFlags), flags); }

// The real runtime resets through the first version of the driver's call.
cudaError_t cudaDeviceReset() { return on_current_device(DRIVER(cuDevicePrimaryCtxReset)); }

cudaError_t cudaDeviceSynchronize() {
  return enter([] {
    if (driver_function(slot_cuCtxSynchronize_v2) == nullptr) return DRIVER(cuCtxSynchronize)();
    return DRIVER(cuCtxSynchronize_v2)(nullptr);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const auto describe_device = [&] {
    if (properties == nullptr) return cudaErrorInvalidValue;
    cudaDeviceProp& p = *properties = {};
    if (const auto code = DRIVER(cuDeviceGetName)(p.name, sizeof p.name, device)) return code;
    if (const auto code = DRIVER(cuDeviceGetUuid_v2)(&p.uuid, device)) return code;
    fill_from_attributes(p, device);
    return DRIVER(cuDeviceTotalMem_v2)(&p.totalGlobalMem, device);
  };
  return enter(describe_device, Needs::driver);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const auto same = static_cast<CUdevice_attribute>(attribute);
  return enter([&] { return DRIVER(cuDeviceGetAttribute)(value, same, device); }, Needs::driver);
}

cudaError_t cudaDeviceGetPCIBusId(char* name, int length, int device) {
  return enter([&] { return DRIVER(cuDeviceGetPCIBusId)(name, length, device); }, Needs::driver);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return forward(DRIVER(cuCtxSetLimit), static_cast<CUlimit>(limit), value);
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return forward(DRIVER(cuCtxGetLimit), value, static_cast<CUlimit>(limit));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return forward(DRIVER(cuCtxGetStreamPriorityRange), least, greatest);
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return enter([&] { return DRIVER(cuDeviceCanAccessPeer)(can, device, peer); }, Needs::driver);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return on_primary_context(
      peer, [&](CUcontext context) { return DRIVER(cuCtxEnablePeerAccess)(context, flags); });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return on_primary_context(peer, DRIVER(cuCtxDisablePeerAccess));
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
