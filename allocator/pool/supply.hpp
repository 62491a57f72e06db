// How a pool takes memory from the driver and gives it back: in chunks, or in pages. A spill is a
// supply of chunks whose backing ends in host pages.
#pragma once

#include "allocator/policy/retries.hpp"
#include "allocator/policy/sizes.hpp"
#include "allocator/pool/arena_set.hpp"

namespace cudapool {

// What of a pool's idle memory goes, however long it has been idle.
struct ReclaimGoal {
  Bytes keep = 0;  // the least that the pool is left with, if it has that much
  MayWait may_wait = MayWait::never;
  bool spares_reserve = false;
};

// What a hit or a miss must know of the supply, with no virtual call.
struct SupplyTraits {
  Bytes granule = 0;  // large blocks are padded to this
  // Any idle page can go back, with no wait. Otherwise a live block strands the rest of its chunk.
  bool returns_holes = false;
  // Free neighbours may be left unmerged, so a search looks across them.
  bool joins_holes = false;
  // Idle memory can move to the arena that needs it. Otherwise it is borrowed where it lies.
  bool changes_arenas = false;
};
inline constexpr SupplyTraits chunk_traits{.granule = granule_of(false), .changes_arenas = true};
inline constexpr SupplyTraits page_traits{
    .granule = granule_of(true), .returns_holes = true, .joins_holes = true};

// But for `drop`, no arena may be locked. Only memory that every stream has passed goes back.
class Supply {
 public:
  virtual ~Supply() = default;

  // For a request that nothing idle fits. `is_full` once all that could go back without a wait for
  // streams has gone. With no address and no error, the request is better left to the driver.
  virtual Grant grow(const Request& request, PoolArena& home, bool is_full) noexcept = 0;
  // Takes the pool's reserve in one piece. Address 0 if it can't.
  virtual Address reserve(Bytes bytes) noexcept = 0;

  virtual void reclaim(const ReclaimGoal& goal) noexcept = 0;
  // Brings the pool back within its allowance.
  virtual void trim() noexcept = 0;
  // Another pool needs the allowance that they share, so what was last used by `latest_ms` goes.
  virtual void trim_for(const Pool& crowded, std::int64_t latest_ms) noexcept = 0;
  // At each tick, what has been idle since `stale_before_ms` goes. None does if that is negative.
  virtual void decay(std::int64_t stale_before_ms) noexcept = 0;
  // The context has ended, and the arena's blocks with it.
  virtual void drop(PoolArena& arena) noexcept HOLDING(arena.lock) = 0;
};

}  // namespace cudapool
