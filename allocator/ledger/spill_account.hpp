// The host memory that stands in for one card's.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "allocator/base/bytes.hpp"
#include "allocator/base/locking.hpp"

namespace cudapool {

struct SpillFigures {
  Bytes bytes = 0;
  Bytes peak_bytes = 0;
  double seconds = 0;      // for which there was any
  Bytes needed_bytes = 0;  // the limit under which nothing would have spilled; 0 if nothing did
};

class SpillAccount {
 public:
  using Time = std::chrono::nanoseconds;

  [[nodiscard]] Bytes bytes() const { return bytes_.load(std::memory_order_relaxed); }

  // All that is idle has gone back by now, so the rest of `on_card` is needed.
  void add(Bytes more, Bytes on_card, Time now) noexcept {
    const Guard guard{mutex_};
    if (bytes() == 0) since_ = now;
    const Bytes spilled = bytes_ += more;
    past_.peak_bytes = std::max(past_.peak_bytes, spilled);
    past_.needed_bytes = std::max(past_.needed_bytes, on_card + spilled);
  }
  void remove(Bytes less, Time now) noexcept {
    const Guard guard{mutex_};
    bytes_ -= less;
    if (bytes_ == 0) past_.seconds += seconds_until(now);
  }

  [[nodiscard]] SpillFigures figures(Time now) const noexcept {
    const Guard guard{mutex_};
    SpillFigures figures = past_;
    figures.bytes = bytes();
    if (figures.bytes != 0) figures.seconds += seconds_until(now);
    return figures;
  }

 private:
  [[nodiscard]] double seconds_until(Time now) const HOLDING(mutex_) {
    return std::chrono::duration<double>{now - since_}.count();
  }

  std::atomic<Bytes> bytes_{0};
  mutable Mutex mutex_;
  SpillFigures past_ GUARDED_BY(mutex_);
  Time since_ GUARDED_BY(mutex_){};
};

}  // namespace cudapool
