// Live and reserved bytes over time, in a bounded number of steps that keep every peak.
#pragma once

#include <algorithm>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

struct Level {
  Bytes reserved = 0;
  Bytes live = 0;

  void raise_to(Level other) {
    reserved = std::max(reserved, other.reserved);
    live = std::max(live, other.live);
  }
};

class Levels {
 public:
  static constexpr std::size_t most_steps = 4096;

  // Time never runs backwards.
  void set(std::int64_t time_us, Level level) {
    while (step_at(time_us) >= most_steps) halve();
    steps_.resize(step_at(time_us) + 1, now_);
    steps_.back().raise_to(level);
    now_ = level;
  }

  [[nodiscard]] Level now() const { return now_; }
  [[nodiscard]] std::int64_t step_us() const { return step_us_; }
  [[nodiscard]] std::size_t step_at(std::int64_t time_us) const { return time_us / step_us_; }
  // The highest levels within each step.
  [[nodiscard]] const std::vector<Level>& steps() const { return steps_; }

 private:
  void halve() {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (step % 2 == 0) steps_[step / 2] = steps_[step];
      steps_[step / 2].raise_to(steps_[step]);
    }
    steps_.resize((steps_.size() + 1) / 2);
    step_us_ *= 2;
  }

  std::vector<Level> steps_;
  std::int64_t step_us_ = 1;
  Level now_;
};

}  // namespace cudapool
