// Where spilled mappings and the spilled parts of a framework's cache lie, and the tensors in them.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>

#include "allocator/base/address.hpp"

namespace cudapool {

// Any thread may call it. Its lock is a leaf.
class SpilledRanges {
 public:
  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }
  // A host with no memory for the record costs only that.
  void add(Address begin, Bytes bytes, int device) noexcept;
  // Those that begin there.
  void remove(Address begin, Bytes bytes) noexcept;
  [[nodiscard]] std::optional<int> device_of(Address address) noexcept;

  // `change` is 1 for a new tensor, and -1 for one that is freed.
  void count_tensor(Address address, Bytes bytes, int change) noexcept;
  // Whether to empty the cache now, for a range that has lost its last tensor. True once for each.
  [[nodiscard]] bool take_emptied() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Range {
    Bytes bytes = 0;
    int device = 0;
    std::int64_t tensors = 0;
  };
  using Ranges = std::map<Address, Range>;

  Ranges::iterator first_ending_after(Address address);

  std::atomic<bool> any_{false};
  std::mutex mutex_;
  Ranges ranges_;
  bool has_emptied_ = false;
  std::optional<Clock::time_point> last_taken_;  // unless something has spilled since
  Clock::duration pause_{};
  Clock::time_point paused_until_;
};

}  // namespace cudapool
