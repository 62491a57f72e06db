#include "shim/driver/backings.hpp"

#include "shim/driver/stream_progress.hpp"

namespace cudapool {

Grant ContextBacking::acquire(Bytes bytes, const NativeStream* /*stream*/) {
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

// Unlike cuMemFree, this neither waits for the program's kernels nor holds up its launches.
bool ContextBacking::release_aside(Address address) {
  CUstream side = context_.side_stream();
  if (side == nullptr) return false;
  // After a fenced free the GPU may still be using the chunk.
  CUevent fence = context_.event_if_made(ContextHandle::OwnEvent::fence);
  if (fence != nullptr && driver().cuEventSynchronize(fence) != CUDA_SUCCESS) return false;
  if (driver().cuMemFreeAsync(raw(address), side) != CUDA_SUCCESS) return false;
  // The driver has the memory back only after a synchronisation.
  driver().cuStreamSynchronize(side);
  return true;
}

bool ContextBacking::release(Address address, const NativeStream* /*stream*/, bool may_wait) {
  const InContext scope{context_.get()};
  const RelaxedCapture relaxed;
  if (!scope) return false;
  if (kind_ == Kind::device && release_aside(address)) return true;
  const auto waiting_free = [&] {
    return (kind_ == Kind::pinned ? driver().cuMemFreeHost(to_pointer(address))
                                  : driver().cuMemFree_v2(raw(address))) == CUDA_SUCCESS;
  };
  if (may_wait) return waiting_free();
  return issued_work.dormant() && StreamProgress{}.idle({&context_}) &&
         issued_work.if_dormant(waiting_free);
}

Grant DefaultPoolBacking::acquire(Bytes bytes, const NativeStream* stream) {
  const InContext scope{context_of(*stream)};
  const RelaxedCapture relaxed;
  if (!scope) return {to_status(scope.result()), {}};
  CUdeviceptr pointer = 0;
  const CUresult result =
      driver().cuMemAllocFromPoolAsync(&pointer, bytes, pool_, handle_of(*stream));
  // The driver may have made the stream wait for the memory's last user.
  issued_work.note_stream(handle_of(*stream));
  return {to_status(result), Address{pointer}};
}

bool DefaultPoolBacking::release(Address address, const NativeStream* stream, bool /*may_wait*/) {
  const RelaxedCapture relaxed;
  // This free needs no current context, and doesn't wait.
  if (stream == nullptr) return driver().cuMemFree_v2(raw(address)) == CUDA_SUCCESS;
  if (stream->handle == nullptr || !reachable(*stream)) return false;
  const InContext scope{context_of(*stream)};
  return scope && driver().cuMemFreeAsync(raw(address), handle_of(*stream)) == CUDA_SUCCESS;
}

}  // namespace cudapool
