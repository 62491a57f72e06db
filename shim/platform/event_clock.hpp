// The time of each event, for less than a precise clock would cost a tight loop.
#pragma once

#include "shim/platform/start.hpp"
#include "shim/platform/stopwatch.hpp"

namespace cudapool {

// The first events in each tick of the coarse clock are timed precisely. Of the rest, several in a
// row share a reading, which is therefore never older than a tick. Not thread-safe.
class EventClock {
 public:
  std::int64_t microseconds() noexcept {
    constexpr unsigned precise_events = 256;
    constexpr unsigned events_per_reading = 16;
    if (const std::int64_t tick = nanoseconds_on(CLOCK_MONOTONIC_COARSE); tick != tick_) {
      tick_ = tick;
      events_in_tick_ = 0;
    }
    if (++events_in_tick_ <= precise_events || events_in_tick_ % events_per_reading == 0) {
      now_us_ = (nanoseconds_on(CLOCK_MONOTONIC) - start_) / 1000;
    }
    return now_us_;
  }

 private:
  const std::int64_t start_ =
      nanoseconds_on(CLOCK_MONOTONIC) - static_cast<std::int64_t>(seconds_since_start() * 1e9);
  std::int64_t tick_ = 0;
  std::int64_t now_us_ = 0;
  unsigned events_in_tick_ = 0;
};

}  // namespace cudapool
