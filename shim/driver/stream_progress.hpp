// Stream progress, from the driver's queries and events.
#pragma once

#include "allocator/upstream/progress.hpp"
#include "shim/driver/context_handle.hpp"
#include "shim/driver/issued_work.hpp"

namespace cudapool {

// A number that no other thread of this process has had or will have.
std::uint64_t thread_number() noexcept;

// NativeStream::context points to a ContextHandle, and a default stream's handle is explicit.
inline CUcontext context_of(const NativeStream& stream) {
  return static_cast<const ContextHandle*>(stream.context)->get();
}
inline CUstream handle_of(const NativeStream& stream) {
  return static_cast<CUstream>(stream.handle);
}
inline bool reachable(const NativeStream& stream) {
  return stream.thread == 0 || stream.thread == thread_number();
}

class StreamProgress final : public Progress {
 public:
  bool idle(const NativeStream& stream) override;
  bool dormant() override { return issued_work.dormant(); }
  bool mark(const NativeStream& stream, Marker& marker, bool late) override;
  bool reached(const NativeStream& stream, Marker marker) override;
  bool order_after(const NativeStream& stream, Marker marker) override;
  void discard(const NativeStream& stream, Marker marker) override;
  bool wait(const NativeStream& stream) override;
};

}  // namespace cudapool
