#include "shim/state/spilled_ranges.hpp"

#include <algorithm>
#include <utility>

namespace cudapool {

void SpilledRanges::add(Address begin, Bytes bytes, int device) noexcept try {
  // A job that spills again within this is too large at every step. Making host pages each time
  // would cost more than keeping them.
  constexpr Clock::duration soon = std::chrono::seconds{2};
  constexpr Clock::duration longest_pause = std::chrono::minutes{1};
  const std::lock_guard guard{mutex_};
  if (const auto taken = std::exchange(last_taken_, std::nullopt)) {
    pause_ = Clock::now() - *taken < soon ? std::clamp(2 * pause_, soon / 2, longest_pause)
                                          : Clock::duration{};
    paused_until_ = Clock::now() + pause_;
  }
  ranges_[begin] = {bytes, device};
  any_.store(true);
} catch (const std::bad_alloc&) {
  return;
}

void SpilledRanges::remove(Address begin, Bytes bytes) noexcept {
  if (!any()) return;
  const std::lock_guard guard{mutex_};
  ranges_.erase(ranges_.lower_bound(begin), ranges_.lower_bound(std::max(begin, begin + bytes)));
  any_.store(!ranges_.empty());
  has_emptied_ = has_emptied_ && !ranges_.empty();
}

SpilledRanges::Ranges::iterator SpilledRanges::first_ending_after(Address address) {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return after;
  const auto before = std::prev(after);
  return address - before->first < before->second.bytes ? before : after;
}

std::optional<int> SpilledRanges::device_of(Address address) noexcept {
  if (!any()) return std::nullopt;
  const std::lock_guard guard{mutex_};
  const auto range = first_ending_after(address);
  if (range == ranges_.end() || range->first > address) return std::nullopt;
  return range->second.device;
}

void SpilledRanges::count_tensor(Address address, Bytes bytes, int change) noexcept {
  const std::lock_guard guard{mutex_};
  for (auto range = first_ending_after(address);
       range != ranges_.end() && range->first < address + bytes; ++range) {
    range->second.tensors += change;
    if (range->second.tensors == 0) has_emptied_ = true;
  }
}

bool SpilledRanges::take_emptied() noexcept {
  const std::lock_guard guard{mutex_};
  if (!has_emptied_ || Clock::now() < paused_until_) return false;
  has_emptied_ = false;
  last_taken_ = Clock::now();
  return true;
}

}  // namespace cudapool
