// Figures over time, in a bounded number of steps that keep every peak.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/replay/replay.hpp"

namespace cudapool {

struct Level {
  Bytes reserved = 0;
  Bytes live = 0;
};

inline void keep_higher(Level& level, Level other) {
  level = {std::max(level.reserved, other.reserved), std::max(level.live, other.live)};
}

// The parts must add up, so all are of one moment.
inline void keep_higher(CardLevel& level, const CardLevel& other) {
  const auto height = [](const CardLevel& one) {
    return std::pair{one.parts.total() + one.spilled, one.tensors};
  };
  if (height(other) > height(level)) level = other;
}

template <typename Value>
class Levels {
 public:
  static constexpr std::size_t most_steps = 4096;

  // Time never runs backwards.
  void set(std::int64_t time_us, const Value& level) {
    while (step_at(time_us) >= most_steps) halve();
    steps_.resize(step_at(time_us) + 1, now_);
    keep_higher(steps_.back(), level);
    now_ = level;
  }

  [[nodiscard]] Value now() const { return now_; }
  [[nodiscard]] std::int64_t step_us() const { return step_us_; }
  [[nodiscard]] std::size_t step_at(std::int64_t time_us) const { return time_us / step_us_; }
  // The highest levels within each step.
  [[nodiscard]] const std::vector<Value>& steps() const { return steps_; }

 private:
  void halve() {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (step % 2 == 0) steps_[step / 2] = steps_[step];
      keep_higher(steps_[step / 2], steps_[step]);
    }
    steps_.resize((steps_.size() + 1) / 2);
    step_us_ *= 2;
  }

  std::vector<Value> steps_;
  std::int64_t step_us_ = 1;
  Value now_;
};

}  // namespace cudapool
