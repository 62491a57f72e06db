// How far the GPU has come in a stream's work.
#pragma once

#include <cstdint>

namespace cudapool {

// Opaque to the allocator.
struct NativeStream {
  void* context = nullptr;
  void* handle = nullptr;    // null: all streams of the context
  std::uint64_t thread = 0;  // for a per-thread stream, the only thread that can name it
};

// An event, made on first use.
using Marker = void*;

// Only `wait` blocks. Each call answers false where it can't tell, or can't reach the stream.
class Progress {
 public:
  virtual ~Progress() = default;

  virtual bool idle(const NativeStream& stream) = 0;
  // Whether the program has long given the GPU no work.
  virtual bool dormant() = 0;
  // `late` is false only inside a call in which the program itself named the stream.
  virtual bool mark(const NativeStream& stream, Marker& marker, bool late) = 0;
  virtual bool reached(const NativeStream& stream, Marker marker) = 0;
  // Later work in `stream` waits, on the GPU, for another stream's marker.
  virtual bool order_after(const NativeStream& stream, Marker marker) = 0;
  virtual void discard(const NativeStream& stream, Marker marker) = 0;
  // Waits for all work in the stream's context.
  virtual bool wait(const NativeStream& stream) = 0;
};

}  // namespace cudapool
