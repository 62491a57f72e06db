// The legacy stream and the blocking streams of a context wait for each other's work, and async
// calls count as work. Where that orders anything, a call that the pool serves leaves an event.
//
// In the driver a free on the legacy stream is a barrier between blocking streams, and an
// allocation there is not. On a blocking stream both follow the legacy stream's work.
#pragma once

#include "shim/state/streams.hpp"

namespace cudapool {

enum class AsyncCall { allocate, free };

inline bool needs_ordering(const KnownStream& stream, AsyncCall call) noexcept {
  if (stream.ordering == Ordering::non_blocking) return false;
  if (stream.ordering == Ordering::legacy) {
    return call == AsyncCall::free && issued_work.any_blocking_stream();
  }
  return stream.follows_legacy.load(std::memory_order_acquire) != issued_work.legacy_count();
}

// False if the driver fails. The stream isn't capturing, and the caller holds Lifetimes.
inline bool keep_order(KnownStream& stream, CUstream handle, AsyncCall call) noexcept {
  if (!needs_ordering(stream, call)) return true;
  const std::uint64_t legacy_count = issued_work.legacy_count();
  // On a blocking stream the driver lets an event with no timing pass the legacy stream's work.
  using enum ContextHandle::OwnEvent;
  CUevent event = stream.context->event(stream.ordering == Ordering::legacy ? barrier : timed);
  if (event == nullptr || driver().cuEventRecord(event, handle) != CUDA_SUCCESS) return false;
  stream.follows_legacy.store(legacy_count, std::memory_order_release);
  // At once, since another thread may get the freed block before this call returns.
  issued_work.note_stream(handle);
  return true;
}

}  // namespace cudapool
