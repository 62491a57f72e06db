#include "shim/driver/sources.hpp"

#include "shim/driver/stream_progress.hpp"

namespace cudapool {

Grant ContextMemory::acquire(Bytes bytes, const NativeStream* /*stream*/) {
  const InContext scope{context_.get()};
  const RelaxedCapture relaxed;
  if (!scope) return {to_status(scope.result()), {}};
  if (kind_ == Kind::pinned) {
    void* pointer = nullptr;
    const CUresult result = driver().cuMemHostAlloc(&pointer, bytes, flags_);
    return {to_status(result), to_address(pointer)};
  }
  CUdeviceptr pointer = 0;
  const CUresult result = driver().cuMemAlloc_v2(&pointer, bytes);
  return {to_status(result), Address{pointer}};
}

bool ContextMemory::release(Address address, const NativeStream* /*stream*/) {
  const InContext scope{context_.get()};
  const RelaxedCapture relaxed;
  if (!scope) return false;
  return (kind_ == Kind::pinned ? driver().cuMemFreeHost(to_pointer(address))
                                : driver().cuMemFree_v2(raw(address))) == CUDA_SUCCESS;
}

Grant DefaultPoolMemory::acquire(Bytes bytes, const NativeStream* stream) {
  const InContext scope{context_of(*stream)};
  const RelaxedCapture relaxed;
  if (!scope) return {to_status(scope.result()), {}};
  CUdeviceptr pointer = 0;
  const CUresult result =
      driver().cuMemAllocFromPoolAsync(&pointer, bytes, pool_, handle_of(*stream));
  return {to_status(result), Address{pointer}};
}

bool DefaultPoolMemory::release(Address address, const NativeStream* stream) {
  const RelaxedCapture relaxed;
  // This free needs no current context, and doesn't wait.
  if (stream == nullptr) return driver().cuMemFree_v2(raw(address)) == CUDA_SUCCESS;
  if (stream->handle == nullptr || !reachable(*stream)) return false;
  const InContext scope{context_of(*stream)};
  return scope && driver().cuMemFreeAsync(raw(address), handle_of(*stream)) == CUDA_SUCCESS;
}

}  // namespace cudapool
