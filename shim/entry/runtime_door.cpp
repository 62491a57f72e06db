// The exported runtime symbols. Each succeeds whole, or changes nothing and goes on to the real
// runtime, which starts the context, keeps the last error and comes back through the driver door.
#include "shim/driver/cuda.hpp"

#include <cuda_runtime_api.h>

#include <string_view>

#include "shim/entry/real_runtime.hpp"
#include "shim/hooks/async.hpp"
#include "shim/hooks/device.hpp"
#include "shim/hooks/free.hpp"
#include "shim/hooks/pinned.hpp"
#include "shim/hooks/tensors.hpp"

namespace cudapool {
namespace {

template <typename Function, typename... Arguments>
cudaError_t call_runtime(const char* name, const void* caller, Arguments... arguments) {
  auto* function = reinterpret_cast<Function*>(real_runtime_function(name, caller));
  return function != nullptr ? function(arguments...) : cudaErrorInitializationError;
}

bool deliver(Address address, void** out) {
  if (address != Address{}) *out = to_pointer(address);
  return address != Address{};
}

// After an exit in a signal's handler a free does nothing, and the runtime isn't looked for: the
// signal may have come under the loader's lock.
bool freed(bool by_the_pool) { return by_the_pool || Process::was_abandoned(); }

bool try_async(void** out, Bytes bytes, cudaStream_t stream, DefaultStream meaning) {
  return out != nullptr && deliver(try_alloc_async(bytes, explicit_handle(stream, meaning)), out);
}

bool try_pitched(void** out, std::size_t* pitch, Bytes width, Bytes rows) {
  const Pitched layout = pitched(width, rows);
  if (out == nullptr || pitch == nullptr || !deliver(try_serve(Slot::device, layout.bytes), out)) {
    return false;
  }
  *pitch = layout.pitch;
  return true;
}

bool try_volume(cudaPitchedPtr* out, cudaExtent extent) {
  Bytes rows = 0;
  if (out == nullptr || __builtin_mul_overflow(extent.height, extent.depth, &rows) ||
      !try_pitched(&out->ptr, &out->pitch, extent.width, rows)) {
    return false;
  }
  out->xsize = extent.width;
  out->ysize = extent.height;
  return true;
}

// The call of PyTorch's allocator takes a piece of its cache, or else is for one tensor.
template <typename Call>
[[gnu::noinline]] cudaError_t allocate_for_pytorch(void** out, Bytes bytes, const Call& call) {
  const pytorch::AllocatorCall scope{true};
  const cudaError_t result = call();
  if (result == cudaSuccess && !pytorch::has_cache()) tensor_from_cuda(to_address(*out), bytes);
  return result;
}

template <typename Call>
cudaError_t allocate_for(const void* caller, void** out, Bytes bytes, const Call& call) {
  return pytorch::is_allocator(caller) ? allocate_for_pytorch(out, bytes, call) : call();
}

void before_free_by(const void* caller, void* pointer) {
  if (pytorch::is_allocator(caller) && !pytorch::has_cache()) [[unlikely]] {
    end_tensor_from_cuda(to_address(pointer));
  }
}

}  // namespace

bool is_runtime_export(const char* name) noexcept {
  constexpr std::array<std::string_view, 11> names{
      "cudaMalloc",           "cudaMallocPitch", "cudaMalloc3D",      "cudaFree",
      "cudaMallocHost",       "cudaHostAlloc",   "cudaFreeHost",      "cudaMallocAsync",
      "cudaMallocAsync_ptsz", "cudaFreeAsync",   "cudaFreeAsync_ptsz"};
  return std::find(names.begin(), names.end(), name) != names.end();
}

#define CUDAPOOL_OR_RUNTIME(served, symbol, ...) \
  ((served) ? cudaSuccess                        \
            : call_runtime<decltype(symbol)>(#symbol, __builtin_return_address(0), __VA_ARGS__))

#define CUDAPOOL_ALLOCATE(served, symbol, out, bytes, ...)                                      \
  allocate_for(__builtin_return_address(0), out, bytes,                                         \
               [&, caller = __builtin_return_address(0)] {                                      \
                 return (served) ? cudaSuccess                                                  \
                                 : call_runtime<decltype(symbol)>(                              \
                                       #symbol, caller, out, bytes __VA_OPT__(, ) __VA_ARGS__); \
               })

#define CUDAPOOL_PUBLIC extern "C" [[gnu::visibility("default")]]

CUDAPOOL_PUBLIC cudaError_t cudaMalloc(void** out, size_t bytes) {
  return CUDAPOOL_ALLOCATE(out != nullptr && deliver(try_serve(Slot::device, bytes), out),
                           cudaMalloc, out, bytes);
}

CUDAPOOL_PUBLIC cudaError_t cudaMallocPitch(void** out, size_t* pitch, size_t width, size_t rows) {
  return CUDAPOOL_OR_RUNTIME(try_pitched(out, pitch, width, rows), cudaMallocPitch, out, pitch,
                             width, rows);
}

CUDAPOOL_PUBLIC cudaError_t cudaMalloc3D(cudaPitchedPtr* out, cudaExtent extent) {
  return CUDAPOOL_OR_RUNTIME(try_volume(out, extent), cudaMalloc3D, out, extent);
}

CUDAPOOL_PUBLIC cudaError_t cudaFree(void* pointer) {
  const pytorch::AllocatorCall scope{pytorch::is_allocator(__builtin_return_address(0))};
  before_free_by(__builtin_return_address(0), pointer);
  return CUDAPOOL_OR_RUNTIME(
      freed(pointer != nullptr && try_free(to_address(pointer), Side::device)), cudaFree, pointer);
}

CUDAPOOL_PUBLIC cudaError_t cudaMallocHost(void** out, size_t bytes) {
  return CUDAPOOL_OR_RUNTIME(out != nullptr && deliver(try_host_alloc(bytes, 0), out),
                             cudaMallocHost, out, bytes);
}

CUDAPOOL_PUBLIC cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned flags) {
  return CUDAPOOL_OR_RUNTIME(out != nullptr && deliver(try_host_alloc(bytes, flags), out),
                             cudaHostAlloc, out, bytes, flags);
}

CUDAPOOL_PUBLIC cudaError_t cudaFreeHost(void* pointer) {
  return CUDAPOOL_OR_RUNTIME(freed(try_free(to_address(pointer), Side::host)), cudaFreeHost,
                             pointer);
}

CUDAPOOL_PUBLIC cudaError_t cudaMallocAsync(void** out, size_t bytes, cudaStream_t stream) {
  return CUDAPOOL_ALLOCATE(try_async(out, bytes, stream, legacy), cudaMallocAsync, out, bytes,
                           stream);
}

CUDAPOOL_PUBLIC cudaError_t cudaMallocAsync_ptsz(void** out, size_t bytes, cudaStream_t stream) {
  return CUDAPOOL_ALLOCATE(try_async(out, bytes, stream, per_thread), cudaMallocAsync_ptsz, out,
                           bytes, stream);
}

CUDAPOOL_PUBLIC cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  before_free_by(__builtin_return_address(0), pointer);
  return CUDAPOOL_OR_RUNTIME(
      freed(try_free_async(to_address(pointer), explicit_handle(stream, legacy))), cudaFreeAsync,
      pointer, stream);
}

CUDAPOOL_PUBLIC cudaError_t cudaFreeAsync_ptsz(void* pointer, cudaStream_t stream) {
  before_free_by(__builtin_return_address(0), pointer);
  return CUDAPOOL_OR_RUNTIME(
      freed(try_free_async(to_address(pointer), explicit_handle(stream, per_thread))),
      cudaFreeAsync_ptsz, pointer, stream);
}

}  // namespace cudapool
