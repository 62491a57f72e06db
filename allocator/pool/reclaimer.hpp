// The one way by which idle memory goes back to the driver. No arena may be locked.
#pragma once

#include <functional>

#include "allocator/policy/retries.hpp"
#include "allocator/pool/survey.hpp"

namespace cudapool {

class Reclaimer {
 public:
  // Which idle chunks of a pool go, however long they have been idle.
  struct Goal {
    Bytes keep = 0;  // the bytes of chunks that the pool is left with, if it has that many
    MayWait may_wait = MayWait::never;
    bool only_settled = false;  // spares the reserve, and chunks that a stream has yet to pass
  };

  Reclaimer(const Pools& pools, Services& services, Survey& survey)
      : pools_{pools}, services_{services}, survey_{survey} {}

  void reclaim(Pool& pool, const Goal& goal) noexcept;
  // All that it can, from every pool that `budget` counts.
  void reclaim(Device& device, Budget& budget, MayWait may_wait) noexcept;
  // For a call that has just run out of memory: reclaims and calls again, until it succeeds or
  // nothing is left to give.
  Status retry(Device& device, Budget& budget, const std::function<Status()>& call) noexcept;
  // What the card would have free if all that is idle went back: the answer to cudaMemGetInfo.
  // A total of 0 means that the driver would not say.
  Usage usage(Device& device) noexcept;

  // After a free in `stream` has left the pool over its allowance, the longest idle chunks go.
  void trim(Pool& pool, StreamId stream) noexcept;
  // At each tick, so do those that have been idle since before `stale_before_ms`.
  void decay(Pool& pool, std::int64_t stale_before_ms, std::int64_t last_tick_ms) noexcept;

 private:
  using Route = ChunkStore::Route;

  void wait_for_streams(PoolArena& arena) noexcept;
  void sweep(Pool& pool, PoolArena& arena, const Goal& goal) noexcept;
  void trim_others(Pool& pool) noexcept;
  bool trim_one(Pool& pool, const Route& route) noexcept;
  [[nodiscard]] static bool has_stale_chunk(Pool& pool, std::int64_t stale_before_ms) noexcept;
  template <typename Wanted>
  bool return_oldest(Pool& pool, const Route& route, const Wanted& wanted) noexcept;
  // Unlocks the arena for as long as the driver takes.
  bool give_back(Pool& pool, PoolArena& arena, Chunk& chunk, const Route& route) noexcept
      HOLDING(arena.lock);

  const Pools& pools_;
  Services& services_;
  Survey& survey_;
};

}  // namespace cudapool
