// The one way by which idle memory goes back to the driver. No arena may be locked.
#pragma once

#include <functional>
#include <thread>

#include "allocator/policy/retries.hpp"
#include "allocator/pool/survey.hpp"

namespace cudapool {

class Reclaimer {
 public:
  // What of a pool's idle memory goes, however long it has been idle.
  struct Goal {
    Bytes keep = 0;  // the least that the pool is left with, if it has that much
    MayWait may_wait = MayWait::never;
    bool spares_reserve = false;
  };

  Reclaimer(const Pools& pools, Services& services, Survey& survey)
      : pools_{pools}, services_{services}, survey_{survey} {}

  void reclaim(Pool& pool, const Goal& goal) noexcept;
  // All that it can, from every pool that `budget` counts.
  void reclaim(Device& device, Budget& budget, MayWait may_wait) noexcept;
  // For a call that has just run out of memory: reclaims and calls again, until it succeeds or
  // nothing is left to give, here or by the neighbours. `bytes` is what it needs, if that is known.
  Status retry(Device& device, Budget& budget, const std::function<Status()>& call,
               Bytes bytes = 0) noexcept;
  // What the card would have free if all that is idle went back: the answer to cudaMemGetInfo.
  // A total of 0 means that the driver would not say.
  Usage usage(Device& device) noexcept;

  // After a free or a wait has left the pool over its allowance, some idle memory goes.
  void trim(Pool& pool) noexcept;
  // At each tick, so does what has been idle since before `stale_before_ms`.
  void decay(Pool& pool, std::int64_t stale_before_ms, std::int64_t last_tick_ms) noexcept;

 private:
  bool reclaim_managed() noexcept;
  void wait_for_streams(PoolArena& arena) noexcept;
  void poll_streams_and_contexts(Pool& pool) noexcept;
  void wait_for_decay(const Budget& budget) const noexcept;
  void trim_others(Pool& pool) noexcept;
  void decay_pages(Pool& pool, std::int64_t stale_before_ms) noexcept;
  void decay_chunks(Pool& pool, std::int64_t stale_before_ms) noexcept;

  const Pools& pools_;
  Services& services_;
  Survey& survey_;
  std::atomic<std::thread::id> decaying_;  // the thread that is at it, if any
};

}  // namespace cudapool
