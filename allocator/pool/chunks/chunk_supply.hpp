// Supplies a pool with whole chunks, each of which goes back only when all of it is idle.
#pragma once

#include "allocator/pool/chunks/chunk_store.hpp"
#include "allocator/pool/pool.hpp"

namespace cudapool {

class ChunkSupply final : public Supply {
 public:
  ChunkSupply(Pool& pool, Services& services, Forwarder& forwarder)
      : pool_{pool},
        services_{services},
        forwarder_{forwarder},
        store_{pool.source(), pool.stock(), services} {}

  Grant grow(const Request& request, PoolArena& home, bool is_full) noexcept override;
  Address reserve(Bytes bytes) noexcept override;
  void reclaim(const ReclaimGoal& goal) noexcept override;
  void trim() noexcept override;
  void trim_for(const Pool& crowded, std::int64_t latest_ms) noexcept override;
  void decay(std::int64_t stale_before_ms) noexcept override;
  void drop(PoolArena& arena) noexcept override HOLDING(arena.lock);

 private:
  // Cuts the request's block from the new chunk, unless it is of 0 bytes.
  Grant add_chunk(PoolArena& arena, Bytes size, Band band, const Request& request) noexcept
      NOT_HOLDING(arena.lock);
  // `may_wait` is Backing::release's, as in the next two.
  bool give_back(PoolArena& arena, Chunk& chunk, bool may_wait) HOLDING(arena.lock);
  // The longest idle chunk outside the reserve, if it is unwanted or has been idle since
  // `latest_ms` or before. False if none went.
  bool return_oldest(std::int64_t latest_ms, bool may_wait) noexcept;
  // The same, if the pool is over its allowance or the chunk is overdue.
  bool trim_one(bool may_wait) noexcept;
  // Whether a chunk is that old, passed or not.
  bool has_stale_chunk(std::int64_t latest_ms) noexcept;

  Pool& pool_;
  Services& services_;
  Forwarder& forwarder_;
  ChunkStore store_;
};

}  // namespace cudapool
