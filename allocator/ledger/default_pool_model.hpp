// How often the driver's default pool would grow, were it serving the async blocks. It gives back
// what is idle above its release threshold whenever the program waits.
#pragma once

#include <algorithm>
#include <array>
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
    // Where streams take turns, the others have not yet passed their parts of what was freed.
    const std::uint64_t now = waits_.fetch_add(1, relaxed) + 1;
    const std::uint64_t last =
        last_wait_[static_cast<std::size_t>(waited_for) % most_in_turn].exchange(now, relaxed);
    const Bytes in_turn = last != 0 ? std::clamp<Bytes>(now - last, 1, most_in_turn) : 1;
    held_.store(minus_or_zero(held(), idle / in_turn), relaxed);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr Bytes step = 32_MiB;
  static constexpr std::size_t most_in_turn = 8;

  std::atomic<Bytes> held_{0};
  std::atomic<std::uint64_t> waits_{0};
  std::array<std::atomic<std::uint64_t>, most_in_turn> last_wait_{};
  std::atomic<std::uint64_t> growths_{0};
  std::atomic<Bytes> grown_bytes_{0};
};

}  // namespace cudapool
