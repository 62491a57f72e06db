// Finds steady growth in a figure that is sampled over time, on any scale from seconds to weeks.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "allocator/base/bytes.hpp"

namespace cudapool {

struct Rise {
  Bytes bytes = 0;
  double seconds = 0;

  [[nodiscard]] double bytes_per_second() const { return static_cast<double>(bytes) / seconds; }
};

// It follows the lowest value in each stretch of time, which a program's churn doesn't move.
class Trend {
 public:
  // Gives the longest steady rise that this sample completes, if any.
  std::optional<Rise> add(std::int64_t ms, Bytes value) noexcept;

 private:
  static constexpr std::int64_t shortest_stretch_ms = 250;

  // Each has stretches twice as long as the one before.
  struct Scale {
    std::int64_t stretch = -1;  // the one in progress
    Bytes floor = 0;
    std::array<Bytes, 8> floors{};  // oldest first
    std::array<std::int64_t, 8> ends_ms{};
    std::size_t finished = 0;

    [[nodiscard]] std::optional<Rise> rise() const noexcept;
  };

  std::array<Scale, 21> scales_;
};

}  // namespace cudapool
