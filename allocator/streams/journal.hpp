// What a trace needs to know of the streams.
#pragma once

#include "allocator/base/address.hpp"
#include "allocator/upstream/progress.hpp"

namespace cudapool {

// Told with locks held, so it must not call the allocator. A step that asks the driver anything is
// told after the answers.
class StreamJournal {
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

  virtual ~StreamJournal() = default;
  virtual void opened(StreamId stream, StreamId context, const NativeStream& native) noexcept = 0;
  virtual void stepped(Step step, StreamId stream) noexcept = 0;
};

}  // namespace cudapool
