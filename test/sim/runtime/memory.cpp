// Allocation of every kind, and questions about pointers.
#include <array>
#include <bit>

#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
namespace {

// The result is null for no bytes and on failure.
template <class Allocate>
cudaError_t allocate(void** pointer, bool empty, Allocate from_driver) {
  return enter([&] {
    if (pointer == nullptr) return cudaErrorInvalidValue;
    CUdeviceptr address = 0;
    const cudaError_t code = empty ? cudaSuccess : from_driver(&address);
    *pointer = code == cudaSuccess ? pointer_to(address) : nullptr;
    return code;
  });
}

CUarray_format format_of(const cudaChannelFormatDesc& channels) {
  if (channels.f == cudaChannelFormatKindFloat) {
    return channels.x == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
  }
  if (channels.x == 8) return CU_AD_FORMAT_UNSIGNED_INT8;
  return channels.x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16 : CU_AD_FORMAT_UNSIGNED_INT32;
}

CUDA_ARRAY3D_DESCRIPTOR shape_of(const cudaChannelFormatDesc& channels, cudaExtent extent,
                                 unsigned flags) {
  unsigned count = 0;
  for (const int bits : {channels.x, channels.y, channels.z, channels.w})
    count += bits != 0 ? 1 : 0;
  return {extent.width, extent.height, extent.depth, format_of(channels), count, flags};
}

}  // namespace

extern "C" {

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return forward(DRIVER(cuMemGetInfo_v2), free_bytes, total_bytes);
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate(pointer, bytes == 0,
                  [&](CUdeviceptr* address) { return DRIVER(cuMemAlloc_v2)(address, bytes); });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (pitch == nullptr) return remember(cudaErrorInvalidValue);
  const bool empty = width == 0 || height == 0;
  if (empty) *pitch = 0;
  return allocate(pointer, empty, [&](CUdeviceptr* address) {
    return DRIVER(cuMemAllocPitch_v2)(address, pitch, width, height, 4);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent extent) {
  if (result == nullptr) return remember(cudaErrorInvalidValue);
  std::size_t rows = 0;
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) rows = SIZE_MAX;
  *result = {nullptr, 0, extent.width, extent.height};
  return allocate(&result->ptr, extent.width == 0 || rows == 0, [&](CUdeviceptr* address) {
    return DRIVER(cuMemAllocPitch_v2)(address, &result->pitch, extent.width, rows, 4);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return allocate(pointer, bytes == 0, [&](CUdeviceptr* address) {
    return DRIVER(cuMemAllocManaged)(address, bytes, flags);
  });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream) {
  return forward(DRIVER(cuMemPrefetchAsync_v2), address_of(pointer), bytes,
                 std::bit_cast<CUmemLocation>(location), flags, stream);
}

cudaError_t cudaFree(void* pointer) {
  return enter(
      [&] { return pointer == nullptr ? cudaSuccess : DRIVER(cuMemFree_v2)(address_of(pointer)); });
}

static cudaError_t allocate_pinned(void** pointer, size_t bytes, unsigned flags) {
  return allocate(pointer, bytes == 0, [&](CUdeviceptr* address) {
    void* pinned = nullptr;
    const auto code = DRIVER(cuMemHostAlloc)(&pinned, bytes, flags);
    *address = address_of(pinned);
    return code;
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return allocate_pinned(pointer, bytes, flags);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate_pinned(pointer, bytes, 0);
}

cudaError_t cudaFreeHost(void* pointer) {
  return enter([&] { return pointer == nullptr ? cudaSuccess : DRIVER(cuMemFreeHost)(pointer); });
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return forward(DRIVER(cuMemHostRegister_v2), pointer, bytes, flags);
}

cudaError_t cudaHostUnregister(void* pointer) {
  return forward(DRIVER(cuMemHostUnregister), pointer);
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* pointer, unsigned flags) {
  return allocate(on_device, false, [&](CUdeviceptr* address) {
    return DRIVER(cuMemHostGetDevicePointer_v2)(address, pointer, flags);
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return forward(DRIVER(cuMemHostGetFlags), flags, pointer);
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return allocate(pointer, false, [&](CUdeviceptr* address) {
    return DRIVER(cuMemAllocAsync)(address, bytes, stream);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return allocate(pointer, false, [&](CUdeviceptr* address) {
    return DRIVER(cuMemAllocFromPoolAsync)(address, bytes, pool, stream);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return forward(DRIVER(cuMemFreeAsync), address_of(pointer), stream);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels,
                              cudaExtent extent, unsigned flags) {
  if (channels == nullptr) return remember(cudaErrorInvalidValue);
  const auto shape = shape_of(*channels, extent, flags);
  return forward(DRIVER(cuArray3DCreate_v2), reinterpret_cast<CUarray*>(array), &shape);
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, size_t width,
                            size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  if (array == nullptr) return cudaSuccess;
  return forward(DRIVER(cuArrayDestroy), reinterpret_cast<CUarray>(array));
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* array,
                                     const cudaChannelFormatDesc* channels, cudaExtent extent,
                                     unsigned levels, unsigned flags) {
  if (channels == nullptr) return remember(cudaErrorInvalidValue);
  const auto shape = shape_of(*channels, extent, flags);
  return forward(DRIVER(cuMipmappedArrayCreate), reinterpret_cast<CUmipmappedArray*>(array), &shape,
                 levels);
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t array) {
  if (array == nullptr) return cudaSuccess;
  return forward(DRIVER(cuMipmappedArrayDestroy), reinterpret_cast<CUmipmappedArray>(array));
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
  return enter([&] {
    if (result == nullptr) return cudaErrorInvalidValue;
    *result = {};
    unsigned type = 0;
    unsigned managed = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                          CU_POINTER_ATTRIBUTE_HOST_POINTER};
    std::array<void*, 5> answers{&type, &managed, &result->device, &result->devicePointer,
                                 &result->hostPointer};
    const auto code = DRIVER(cuPointerGetAttributes)(answers.size(), attributes.data(),
                                                     answers.data(), address_of(pointer));
    result->type = managed != 0 ? cudaMemoryTypeManaged : static_cast<cudaMemoryType>(type);
    return code;
  });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return forward(DRIVER(cuIpcGetMemHandle), as<CUipcMemHandle>(handle), address_of(pointer));
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return allocate(pointer, false, [&](CUdeviceptr* address) {
    return DRIVER(cuIpcOpenMemHandle_v2)(address, std::bit_cast<CUipcMemHandle>(handle), flags);
  });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return forward(DRIVER(cuIpcCloseMemHandle), address_of(pointer));
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
