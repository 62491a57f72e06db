// One GPU: its budget, its accounts, and what concerns all its pools at once.
#pragma once

#include "allocator/pool/pool.hpp"

namespace cudapool {

class Device {
 public:
  Device(Allocator& allocator, Card& card, int ordinal, Usage usage);

  [[nodiscard]] Allocator& allocator() const { return allocator_; }
  [[nodiscard]] Card& card() const { return card_; }
  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] Budget& budget() { return budget_; }
  [[nodiscard]] Account& account(Kind kind) { return accounts_[static_cast<std::size_t>(kind)]; }

  // With no `memory`, or if the options say so, the pool only counts.
  Pool& add_pool(Kind kind, Backing* memory, StreamId context = StreamId::none);

  // For a call that has just run out of memory: gives back idle memory and calls again, until it
  // succeeds or nothing is left to give.
  Status retry_with_room(Budget& budget, const std::function<Status()>& call) noexcept;
  template <typename Call>
  Status with_room(Budget& budget, const Call& call) noexcept {
    const Status status = call();
    return status == Status::out_of_memory ? retry_with_room(budget, std::cref(call)) : status;
  }
  // The answer to cudaMemGetInfo. A total of 0 means that the driver would not say.
  Usage usage() noexcept;

  // Has the pool's shape recorded if live bytes are at a new peak. No arena may be locked.
  void before_peak_ends(Kind kind) noexcept {
    if (account(kind).peak_unrecorded()) record_peak(kind);
  }
  Figures figures(Kind kind);
  [[nodiscard]] Bytes live_bytes(Kind kind) noexcept;

 private:
  friend class Allocator;
  friend class Pool;

  template <typename Visit>
  void for_each_pool(Kind kind, const Visit& visit);
  void reserve_once(Pool& pool, StreamId stream) noexcept;
  void observe() noexcept;
  void observe_in_tick() noexcept;
  void note_free(Bytes free) noexcept;
  void keep_spare() noexcept;
  void drop_spare(bool all) noexcept;
  void relieve(Budget& budget, int round) noexcept;
  void record_peak(Kind kind) noexcept;
  Fragmentation shape(Kind kind, bool with_map);
  Tally tally(Kind kind) noexcept;

  Allocator& allocator_;
  Card& card_;
  const int ordinal_;
  Budget budget_;
  std::array<Account, kind_count> accounts_;
  std::recursive_mutex reserve_mutex_;  // the driver may call back
  std::atomic<bool> reserve_tried_{false};
  std::atomic<std::int64_t> observed_ms_{-1};
  std::atomic<std::int64_t> spare_since_ms_{-1};  // negative: the driver's pool keeps no spare
};

}  // namespace cudapool
