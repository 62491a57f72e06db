// The one way by which idle memory goes back to the driver. No arena may be locked.
#pragma once

#include <functional>
#include <thread>

#include "allocator/pool/pool.hpp"

namespace cudapool {

class Reclaimer {
 public:
  Reclaimer(const Pools& pools, Services& services) : pools_{pools}, services_{services} {}

  void reclaim(Pool& pool, const ReclaimGoal& goal) noexcept;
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
  void wait_for_decay(const Budget& budget) const noexcept;
  void trim_others(Pool& pool) noexcept;

  const Pools& pools_;
  Services& services_;
  std::atomic<std::thread::id> decaying_;  // the thread that is at it, if any
};

}  // namespace cudapool
