// Cuts one source's blocks from chunks, and takes them back.
#pragma once

#include "allocator/base/growing_list.hpp"
#include "allocator/policy/cache_size.hpp"
#include "allocator/pool/arena_set.hpp"
#include "allocator/pool/chunk_store.hpp"

namespace cudapool {

using Pools = GrowingList<Pool>;

// Whether a block may go where it breaks the bound on strandable bytes.
enum class Placement { careful, anywhere };

class Pool {
 public:
  // It shares its cache's allowance with those of `all` that have the same budget.
  Pool(Source& source, Backing& backing, Services& services, const Pools& all);

  [[nodiscard]] Source& source() const { return source_; }
  [[nodiscard]] ArenaSet& arenas() { return arenas_; }
  [[nodiscard]] ChunkStore& store() { return store_; }
  [[nodiscard]] CacheSize& cache() { return cache_; }
  [[nodiscard]] Bytes cached_bytes() const { return arenas_.cached_bytes(); }
  [[nodiscard]] Bytes reserve_bytes() const { return store_.bytes_in(Band::reserve); }
  [[nodiscard]] Shape shape_of(Bytes bytes) const {
    return cudapool::shape_of(bytes, alignment_, granule_);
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
  bool put(PoolArena& arena, Block& block, StreamId stream, Epoch epoch) noexcept
      HOLDING(arena.lock);

  // Takes a chunk from the driver, and cuts the request's block from it unless that is of 0 bytes.
  // With no address and no error, the host is out of memory.
  Grant add_chunk(PoolArena& arena, Bytes size, Band band, const Request& request) noexcept
      NOT_HOLDING(arena.lock);
  // At each tick.
  void unlearn(std::chrono::milliseconds now) noexcept;
  // Forgets all chunks, for a context that has ended.
  void drop() noexcept;

  // The most that it should hold with an automatic cache, the reserve included.
  [[nodiscard]] Bytes worth_keeping() const noexcept;
  [[nodiscard]] bool is_over_allowance() const noexcept;
  [[nodiscard]] bool is_over_shared_allowance() const noexcept;
  [[nodiscard]] bool invariant();

  // Chunks idle since before this should have gone, so the next free trims. Negative if none.
  std::atomic<std::int64_t> overdue_before_ms{-1};
  // Another pool has had to trim for want of the allowance.
  std::atomic<bool> crowds_another{false};

 private:
  Address search(PoolArena& arena, const Request& request, Placement placement) noexcept
      HOLDING(arena.lock);
  template <typename Admit>
  Block* fit_in_band(PoolArena& arena, Shape shape, StreamId stream, const Admit& admit)
      HOLDING(arena.lock);
  Address hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept HOLDING(arena.lock);
  void learn_from_growth(Chunk& chunk) noexcept;
  [[nodiscard]] Bytes bytes_outside_reserve() const {
    return minus_or_zero(store_.bytes(), reserve_bytes());
  }
  [[nodiscard]] bool is_over_own_size() const noexcept;
  [[nodiscard]] bool may_be_over_allowance() const noexcept;

  Source& source_;
  Budget& budget_;
  Account& account_;
  Services& services_;
  const Pools& all_;
  const Bytes alignment_;
  const Bytes granule_;
  const std::unique_ptr<PagePins> pins_;  // of async memory only
  ChunkStore store_;
  CacheSize cache_;
  ArenaSet arenas_;
};

}  // namespace cudapool
