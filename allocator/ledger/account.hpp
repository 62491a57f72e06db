// The counters of one kind of memory on one GPU.
#pragma once

#include <atomic>

#include "allocator/base/atomic_max.hpp"
#include "allocator/base/locking.hpp"
#include "allocator/ledger/default_pool_model.hpp"
#include "allocator/ledger/figures.hpp"

namespace cudapool {

// An arena's own counters, under its lock.
struct Tally {
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t withdrawn = 0;  // counted in both of those, and never the program's
  std::uint64_t page_hits = 0;  // allocations for which the driver would have needed new pages
  Bytes page_hit_bytes = 0;
  std::int64_t unposted = 0;  // live bytes that the account doesn't know of yet
};

class Account {
 public:
  static constexpr int most_arenas = 16;

  // With `batched`, an arena holds back changes so small that all together stay under 1% of the
  // peak.
  void post(Tally& tally, std::int64_t change, bool batched) noexcept {
    tally.unposted += change;
    const std::int64_t slack =
        batched ? peak_.load(relaxed) / (std::int64_t{128} * most_arenas) : 0;
    if (tally.unposted <= slack && tally.unposted >= -slack) return;
    const std::int64_t live = live_.fetch_add(tally.unposted, relaxed) + tally.unposted;
    tally.unposted = 0;
    if (change > 0 && (live > peak_.load(relaxed) || live > high_water_.load(relaxed) ||
                       live > static_cast<std::int64_t>(default_pool_.held()))) {
      note_peak(live, batched);
    }
  }

  [[nodiscard]] std::int64_t posted() const noexcept { return live_.load(relaxed); }
  [[nodiscard]] Bytes live() const noexcept { return posted() > 0 ? posted() : 0; }
  [[nodiscard]] Bytes peak() const noexcept { return peak_.load(relaxed); }
  [[nodiscard]] Bytes reserved() const noexcept { return reserved_.load(relaxed); }
  // Reserved bytes that are not spilled.
  [[nodiscard]] Bytes on_card() const noexcept {
    return minus_or_zero(reserved(), spilled_.load(relaxed));
  }
  void spill(std::int64_t change) noexcept { spilled_.fetch_add(change, relaxed); }

  // The pool's shape at the peak is read just before the first change that ends the peak.
  [[nodiscard]] bool peak_unrecorded() const noexcept { return unrecorded_.load(relaxed); }
  bool take_unrecorded_peak() noexcept { return unrecorded_.exchange(false, relaxed); }
  // Drawing costs more than counting, so the map is redrawn only for a peak that is 1% higher.
  bool map_is_due() noexcept;
  void record_peak(Fragmentation shape) noexcept;
  void reset_peak() noexcept;

  // A second peak, for the default pool's counter: the program resets it, and it leaves out
  // what lives in the program's own pools.
  [[nodiscard]] Bytes high_water() const noexcept;
  void reset_high_water() noexcept { high_water_.store(posted(), relaxed); }
  void set_aside(std::int64_t change) noexcept;
  [[nodiscard]] Bytes aside() const noexcept { return aside_.load(relaxed); }

  // For a block that the driver serves, and no arena's tally counts.
  void forwarded(Bytes bytes) noexcept;
  void forwarded_freed(Bytes bytes) noexcept;

  [[nodiscard]] std::uint64_t forwarded_blocks() const noexcept {
    return minus_or_zero(forwarded_.load(relaxed),
                         forwarded_frees_.load(relaxed) + dropped_blocks_.load(relaxed));
  }

  void acquired(Bytes bytes) noexcept;
  void program_waited(StreamId waited_for, Bytes threshold) noexcept {
    default_pool_.program_waited(waited_for, live(), threshold);
  }
  void returned(Bytes bytes, bool by_call) noexcept;
  void failed() noexcept { failures_.fetch_add(1, relaxed); }
  void dropped(Bytes bytes) noexcept;
  void add_driver_time(std::int64_t nanoseconds) noexcept {
    driver_nanoseconds_.fetch_add(nanoseconds, relaxed);
  }
  // The driver took that long to give so many bytes.
  void note_price(Bytes bytes, std::int64_t nanoseconds) noexcept;

  // `sum` is that of all tallies.
  [[nodiscard]] Figures figures(Kind kind, const Tally& sum) const;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  void note_peak(std::int64_t live, bool batched) noexcept;
  [[nodiscard]] Spared spared(Kind kind, const Tally& sum) const;

  alignas(64) std::atomic<std::int64_t> live_{0};
  alignas(64) std::atomic<std::int64_t> peak_{0};
  std::atomic<std::int64_t> high_water_{0};  // includes aside_
  std::atomic<bool> unrecorded_{false};
  std::atomic<Bytes> reserved_{0};
  DefaultPoolModel default_pool_;

  alignas(64) std::atomic<std::int64_t> aside_{0};
  std::atomic<std::int64_t> recorded_{0};
  std::atomic<std::int64_t> drawn_{0};
  std::atomic<Bytes> peak_reserved_{0};
  std::atomic<Bytes> spilled_{0};
  std::atomic<Bytes> dropped_bytes_{0};
  std::atomic<std::uint64_t> dropped_blocks_{0};
  std::atomic<std::uint64_t> forwarded_{0};
  std::atomic<std::uint64_t> forwarded_frees_{0};
  std::atomic<std::uint64_t> failures_{0};
  std::atomic<std::uint64_t> driver_allocations_{0};
  std::atomic<std::uint64_t> driver_frees_{0};
  std::atomic<std::int64_t> driver_nanoseconds_{0};
  std::atomic<Bytes> acquired_bytes_{0};
  mutable Mutex mutex_;
  Price least_price_ GUARDED_BY(mutex_);
  Fragmentation at_peak_ GUARDED_BY(mutex_);
};

}  // namespace cudapool
