#include "profile/sites/trend.hpp"

#include <algorithm>

namespace cudapool {

std::optional<Rise> Trend::Scale::rise() const noexcept {
  if (finished < floors.size()) return std::nullopt;
  const Bytes gain = minus_or_zero(floors.back(), floors.front());
  const Bytes least_step = std::max<Bytes>(gain / (floors.size() - 1) / 4, 1);
  for (std::size_t index = 1; index < floors.size(); ++index) {
    if (minus_or_zero(floors[index], floors[index - 1]) < least_step) return std::nullopt;
  }
  // A warm-up slows down.
  if (5 * (floors[7] - floors[4]) < 3 * (floors[3] - floors[0])) return std::nullopt;
  return Rise{gain, static_cast<double>(ends_ms.back() - ends_ms.front()) / 1000};
}

std::optional<Rise> Trend::add(std::int64_t ms, Bytes value) noexcept {
  std::optional<Rise> longest;
  std::int64_t stretch = ms / shortest_stretch_ms;
  for (Scale& scale : scales_) {
    if (stretch > scale.stretch) {
      if (scale.stretch >= 0) {
        std::shift_left(scale.floors.begin(), scale.floors.end(), 1);
        std::shift_left(scale.ends_ms.begin(), scale.ends_ms.end(), 1);
        scale.floors.back() = scale.floor;
        scale.ends_ms.back() = ms;
        ++scale.finished;
        if (const auto rise = scale.rise()) longest = rise;
      }
      scale.stretch = stretch;
      scale.floor = value;
    }
    scale.floor = std::min(scale.floor, value);
    stretch /= 2;
  }
  return longest;
}

}  // namespace cudapool
