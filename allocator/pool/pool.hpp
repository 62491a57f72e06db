// Cuts one source's blocks from chunks or from ranges of pages, and takes them back.
#pragma once

#include "allocator/base/growing_list.hpp"
#include "allocator/policy/cache_size.hpp"
#include "allocator/pool/forwarder.hpp"
#include "allocator/pool/stock.hpp"
#include "allocator/pool/supply.hpp"

namespace cudapool {

using Pools = GrowingList<Pool>;

// Whether a block may go where it breaks the bound on strandable bytes.
enum class Placement { careful, anywhere };

class Pool {
 public:
  // It shares its cache's allowance with those of `all` that have the same budget.
  Pool(Source& source, Services& services, Forwarder& forwarder, const Pools& all);

  [[nodiscard]] Source& source() const { return source_; }
  [[nodiscard]] ArenaSet& arenas() { return arenas_; }
  [[nodiscard]] const SupplyTraits& traits() const { return traits_; }
  [[nodiscard]] Stock& stock() { return stock_; }
  [[nodiscard]] Supply& supply() { return *supply_; }
  [[nodiscard]] CacheSize& cache() { return cache_; }
  [[nodiscard]] Bytes cached_bytes() const { return arenas_.cached_bytes(); }
  [[nodiscard]] Bytes reserve_bytes() const { return stock_.in_reserve(); }
  [[nodiscard]] Shape shape_of(Bytes bytes) const {
    return stays_whole_ ? whole_shape_of(bytes, alignment_)
                        : cudapool::shape_of(bytes, alignment_, granule_);
  }
  template <typename Visit>
  decltype(auto) with_home(ArenaChoice& choice, const Visit& visit) {
    return arenas_.with_home(choice, reserve_bytes() != 0, visit);
  }

  // A hit. Address 0 if nothing in the arena fits.
  Address take(PoolArena& arena, const Request& request, Placement placement) noexcept
      HOLDING(arena.lock);
  // The two halves of a search. `place` needs Arena::prepare_nodes, and gives 0 if it may not.
  Block* find_fit(PoolArena& arena, const Shape& shape, StreamId stream, Placement placement)
      HOLDING(arena.lock);
  Address place(PoolArena& arena, Block& free, Bytes bytes, Placement placement)
      HOLDING(arena.lock);
  // Frees a block that `stream` may use until it has passed `epoch`. True if a trim is due.
  bool put(PoolArena& arena, Block& block, StreamId stream, Epoch epoch,
           bool is_cleared = false) noexcept HOLDING(arena.lock);

  // False while no new block can need clearing, which spares each one a second look.
  [[nodiscard]] bool may_be_dirty() const { return may_be_dirty_.load(std::memory_order_relaxed); }
  // For an async pool, at a call in which the driver's own would release its idle pages.
  void make_holes_dirty() noexcept;

  // The pool grows by `bytes`. `yet_to_come` is the block, unless the stock has its memory already.
  void learn_from_growth(Bytes bytes, Bytes yet_to_come) noexcept;
  // At each tick.
  void unlearn(std::chrono::milliseconds now) noexcept;
  // For a context that has ended.
  void drop() noexcept;

  // What the pool could still take, if all that is idle could be put to use.
  [[nodiscard]] Bytes room_beside_live() const noexcept;
  // The most that it should hold with an automatic cache, the reserve included.
  [[nodiscard]] Bytes worth_keeping() const noexcept;
  [[nodiscard]] bool may_be_over_allowance() const noexcept;
  [[nodiscard]] bool is_over_allowance() const noexcept;
  [[nodiscard]] bool is_over_shared_allowance() const noexcept;
  // After frees have been filed.
  void notice_large_release() noexcept;
  // What would have to go for it to be within its own size and the shared allowance.
  [[nodiscard]] Bytes excess() const noexcept;
  // What it holds beyond the release threshold.
  [[nodiscard]] Bytes above_threshold() const noexcept {
    return minus_or_zero(stock_.bytes(), threshold.load(std::memory_order_relaxed));
  }
  [[nodiscard]] bool invariant();

  // What the program has told the driver's pool to keep. Only running out takes that away.
  std::atomic<Bytes> threshold{0};
  // Chunks idle since before this should have gone, so the next free trims. Negative if none.
  std::atomic<std::int64_t> overdue_before_ms{-1};
  // Another pool has had to trim for want of the allowance.
  std::atomic<bool> crowds_another{false};

 private:
  Address search(PoolArena& arena, const Request& request, Placement placement) noexcept
      HOLDING(arena.lock);
  Block* join_fit(PoolArena& arena, const Shape& shape, StreamId stream) HOLDING(arena.lock);
  Address hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept HOLDING(arena.lock);
  [[nodiscard]] bool is_over_own_size() const noexcept;
  [[nodiscard]] Bytes large_release() const noexcept;
  [[nodiscard]] bool may_be_large_release() const noexcept;
  [[nodiscard]] Bytes over_shared_allowance() const noexcept;

  Source& source_;
  Budget& budget_;
  Account& account_;
  Services& services_;
  const Pools& all_;
  const SupplyTraits traits_;
  const bool stays_whole_;
  const Bytes alignment_;
  const Bytes granule_;
  std::atomic<bool> may_be_dirty_;
  Stock stock_;
  CacheSize cache_;
  ArenaSet arenas_;
  const std::unique_ptr<Supply> supply_;
};

}  // namespace cudapool
