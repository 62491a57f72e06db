// What the timeline tells of the streams.
#pragma once

#include "allocator/base/address.hpp"
#include "allocator/upstream/progress.hpp"

namespace cudapool {

// A place in a stream that follows all its frees up to `epoch`.
struct Point {
  StreamId stream = StreamId::none;
  Epoch epoch = 0;

  bool operator==(const Point&) const = default;
};

// Told with locks held, so it must not call the allocator. A step that asks the driver anything is
// told after the answers.
class StreamObserver {
 public:
  enum class Step {
    closed,
    lost,
    abandoned,
    capture_began,
    capture_ended,
    idle,
    busy,
    marked,
    reached,
  };

  virtual ~StreamObserver() = default;
  virtual void opened(StreamId /*stream*/, StreamId /*context*/,
                      const NativeStream& /*native*/) noexcept {}
  virtual void stepped(Step /*step*/, StreamId /*stream*/) noexcept {}
  virtual void pointed(Point /*point*/) noexcept {}
  virtual void followed(StreamId /*stream*/, Point /*point*/) noexcept {}
};

}  // namespace cudapool
