#include "profile/sites/climb.hpp"

#include <algorithm>
#include <utility>

#include "allocator/base/bytes.hpp"

namespace cudapool {

void Climb::note(std::uint64_t blocks, Moment now, std::uint64_t frees) noexcept {
  if (blocks <= high_) return;
  if (high_ == 0) first_ = now;
  if (std::exchange(frees_at_high_, frees) != frees && high_ != 0) ++cycles_;
  high_ = blocks;
  last_high_ms_ = now.ms;

  const std::uint64_t calls = minus_or_zero(now.calls, first_.calls);
  for (; calls / width_ >= highs_.size(); width_ *= 2) {
    for (std::size_t index = 0; index < highs_.size(); ++index) {
      const bool in_use = 2 * index < highs_.size();
      highs_[index] = in_use ? std::max(highs_[2 * index], highs_[2 * index + 1]) : 0;
    }
  }
  highs_[calls / width_] = high_;
}

std::uint64_t Climb::high_after(std::uint64_t calls) const noexcept {
  const std::size_t last = std::min<std::uint64_t>(calls / width_, highs_.size() - 1);
  return *std::max_element(highs_.begin(), highs_.begin() + last + 1);
}

bool Climb::growing(std::uint64_t blocks, Moment now) const noexcept {
  // Fewer blocks than this are never growth, however they came.
  constexpr std::uint64_t least_blocks = 4;
  constexpr std::int64_t least_rest_ms = 2000;
  if (blocks < least_blocks) return false;
  // While the program makes no calls, only the clock shows that a set-up loop has ended.
  const std::int64_t rest_ms = now.ms - last_high_ms_;
  if (!in_cycles() && rest_ms > std::max(least_rest_ms, last_high_ms_ - first_.ms)) return false;

  // The first third of the site's life is its warm-up. It must rise in each of the other two.
  const std::uint64_t third = minus_or_zero(now.calls, first_.calls) / 3;
  const std::uint64_t warm = high_after(third);
  const std::uint64_t middle = high_after(2 * third);
  if (middle == warm || blocks <= middle) return false;
  constexpr std::uint64_t least_share = 8;
  constexpr std::uint64_t plain_gain = 16;
  const bool keeps_pace = 3 * (blocks - middle) >= middle - warm;
  return keeps_pace && blocks - warm >= std::min(blocks / least_share, plain_gain);
}

}  // namespace cudapool
