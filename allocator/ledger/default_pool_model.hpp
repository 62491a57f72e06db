// How often the driver's default pool would grow, were it serving the async blocks. It gives back
// what is idle above its release threshold whenever the program waits.
#pragma once

#include <algorithm>
#include <atomic>

#include "allocator/base/address.hpp"

namespace cudapool {

class DefaultPoolModel {
 public:
  [[nodiscard]] Bytes held() const noexcept { return held_.load(relaxed); }
  [[nodiscard]] std::uint64_t growths() const noexcept { return growths_.load(relaxed); }
  [[nodiscard]] Bytes grown_bytes() const noexcept { return grown_bytes_.load(relaxed); }

  void hold(Bytes live) noexcept {
    const Bytes needed = round_up(live, step);
    Bytes before = held();
    while (before < needed && !held_.compare_exchange_weak(before, needed, relaxed)) continue;
    if (before >= needed) return;
    growths_.fetch_add(1, relaxed);
    grown_bytes_.fetch_add(needed - before, relaxed);
  }

  // `waited_for` is a stream or a context.
  void program_waited(StreamId waited_for, Bytes live, Bytes threshold) noexcept {
    const Bytes idle = minus_or_zero(held(), std::max(round_up(live, step), threshold));
    // Where streams take turns, the others have not yet passed their part of what was freed.
    const StreamId last = last_waited_for_.exchange(waited_for, relaxed);
    const bool is_alone = last == waited_for || last == StreamId::none;
    held_.store(minus_or_zero(held(), is_alone ? idle : idle / 2), relaxed);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr Bytes step = 32_MiB;

  std::atomic<Bytes> held_{0};
  std::atomic<StreamId> last_waited_for_{StreamId::none};
  std::atomic<std::uint64_t> growths_{0};
  std::atomic<Bytes> grown_bytes_{0};
};

}  // namespace cudapool
