// What the pools that share one memory, a card or the host's RAM, hold, and the most that they may.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>

#include "allocator/base/bytes.hpp"

namespace cudapool {

class Budget {
 public:
  static constexpr Bytes unlimited = std::numeric_limits<Bytes>::max();

  // With no `cache`, its size is automatic.
  Budget(Bytes total, Bytes limit, std::optional<Bytes> cache)
      : total_{std::min(total, limit)}, limit_{limit}, cache_{cache}, capacity_{total_} {}

  [[nodiscard]] Bytes total() const { return total_; }
  [[nodiscard]] Bytes limit() const { return limit_; }
  [[nodiscard]] Bytes held() const { return held_.load(relaxed); }
  // What the pools could hold if nothing else on the card changed.
  [[nodiscard]] Bytes capacity() const { return std::min(total_, capacity_.load(relaxed)); }
  [[nodiscard]] Bytes room() const { return minus_or_zero(capacity(), held()); }
  [[nodiscard]] Bytes left_under_limit() const { return minus_or_zero(binding_limit(), held()); }
  // The driver's memory pools hold that much beside their live blocks, and the limit binds it too.
  [[nodiscard]] Bytes idle_in_driver() const { return idle_in_driver_.load(relaxed); }
  void set_idle_in_driver(Bytes bytes) {
    idle_in_driver_.store(bytes, relaxed);
    if (bytes != 0) has_pooled.store(true);
  }
  [[nodiscard]] bool is_over_limit() const { return held() > binding_limit(); }
  void observe(Bytes driver_free) { capacity_.store(driver_free + held(), relaxed); }
  // Something that the limit doesn't bind has taken that much of the card since.
  void narrow(Bytes bytes) {
    capacity_.store(minus_or_zero(capacity_.load(relaxed), bytes), relaxed);
  }

  bool charge(Bytes bytes) {
    charges_.fetch_add(1, relaxed);
    return add_within(held_, bytes, limit_);
  }
  // For what the driver has already given.
  void overdraw(Bytes bytes) { held_.fetch_add(bytes, relaxed); }
  // Moves before the driver is asked for memory.
  [[nodiscard]] std::uint64_t charges() const { return charges_.load(relaxed); }
  void refund(Bytes bytes) { held_.fetch_sub(bytes, relaxed); }

  [[nodiscard]] bool cache_is_automatic() const { return !cache_; }
  [[nodiscard]] Bytes cache_allowance() const { return cache_ ? *cache_ : room(); }

  // The most that the large chunks in use could hold idle.
  [[nodiscard]] Bytes strandable_bytes() const { return strandable_.load(relaxed); }
  bool add_strandable(Bytes bytes, Bytes most) { return add_within(strandable_, bytes, most); }
  void remove_strandable(Bytes bytes) { strandable_.fetch_sub(bytes, relaxed); }

  std::atomic<bool> has_pooled{false};
  // Chunks on their way to the driver, and how many have arrived.
  std::atomic<int> returning{0};
  std::atomic<std::uint64_t> returns{0};

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  [[nodiscard]] Bytes binding_limit() const { return minus_or_zero(limit_, idle_in_driver()); }

  static bool add_within(std::atomic<Bytes>& sum, Bytes bytes, Bytes most) {
    Bytes seen = sum.load(relaxed);
    do {
      if (bytes > minus_or_zero(most, seen)) return false;
    } while (!sum.compare_exchange_weak(seen, seen + bytes, relaxed));
    return true;
  }

  const Bytes total_;
  const Bytes limit_;
  const std::optional<Bytes> cache_;
  std::atomic<Bytes> capacity_;
  std::atomic<Bytes> held_{0};
  std::atomic<Bytes> idle_in_driver_{0};
  std::atomic<std::uint64_t> charges_{0};
  alignas(64) std::atomic<Bytes> strandable_{0};
};

}  // namespace cudapool
