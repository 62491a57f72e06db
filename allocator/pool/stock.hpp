// What one pool holds of the driver's memory.
#pragma once

#include "allocator/pool/source.hpp"

namespace cudapool {

class Stock {
 public:
  explicit Stock(Source& source) : source_{source} {}

  [[nodiscard]] Bytes bytes() const { return bytes_.load(relaxed); }
  [[nodiscard]] Bytes in_reserve() const { return in_reserve_.load(relaxed); }
  [[nodiscard]] Bytes outside_reserve() const { return minus_or_zero(bytes(), in_reserve()); }
  [[nodiscard]] Bytes high_water() const { return high_water_.load(relaxed); }
  void reset_high_water() noexcept { high_water_.store(bytes(), relaxed); }

  // The budget counts it already.
  void add(Bytes bytes, Band band) noexcept {
    source_.budget.has_pooled.store(true);
    source_.account.acquired(bytes);
    raise_to(high_water_, bytes_.fetch_add(bytes, relaxed) + bytes);
    if (band == Band::reserve) in_reserve_.fetch_add(bytes, relaxed);
  }
  void leave_reserve(Bytes bytes) noexcept { in_reserve_.fetch_sub(bytes, relaxed); }
  void remove(Bytes bytes, Band band, bool by_call) noexcept {
    bytes_.fetch_sub(bytes, relaxed);
    if (band == Band::reserve) leave_reserve(bytes);
    source_.account.returned(bytes, by_call);
    source_.budget.refund(bytes);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  Source& source_;
  std::atomic<Bytes> bytes_{0};
  std::atomic<Bytes> in_reserve_{0};
  std::atomic<Bytes> high_water_{0};
};

}  // namespace cudapool
