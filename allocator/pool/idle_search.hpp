// One request and the idle memory that may serve it.
// Each search gives address 0 if it finds nothing. No arena may be locked.
#pragma once

#include "allocator/pool/pool.hpp"

namespace cudapool {

class IdleSearch {
 public:
  IdleSearch(Pool& pool, Timeline& timeline, const Request& request)
      : pool_{pool}, timeline_{timeline}, request_{request}, shape_{pool.shape_of(request.bytes)} {}

  // In the thread's arena, among blocks that their streams have passed since, and in the other
  // arenas.
  Address in_pool(ArenaChoice& choice) noexcept;
  // A reserve chunk in use can't go back to the driver, so on a full card it serves async blocks
  // too.
  Address in_reserve_of(Pool& other) noexcept;
  // In any hole at all, whatever it may strand.
  Address anywhere() noexcept;

 private:
  // Tries with what is known of the streams, and then after polling the driver if that is allowed.
  template <typename Attempt>
  Address known_then_polled(const Attempt& attempt) noexcept;
  bool settle(PoolArena& arena, StreamId stream, bool poll) noexcept;
  Address after_followed_events(PoolArena& arena) noexcept;
  Address among_pending(PoolArena& home, bool poll) noexcept;
  bool is_time_to_move(PoolArena& home) noexcept;
  Address in_other_arenas(PoolArena& home) noexcept;
  bool is_worth_visiting(PoolArena& other) noexcept;
  Address from_other_arena(PoolArena& other, PoolArena& home, bool poll) noexcept;
  Address move_fit(PoolArena& other, PoolArena& home) noexcept HOLDING(other.lock, home.lock);
  [[nodiscard]] bool may_grow_instead() noexcept;
  void note_cause_of_growth(bool grows_instead) noexcept;

  Pool& pool_;
  Timeline& timeline_;
  const Request& request_;
  const Shape shape_;
  std::uint64_t most_polls_ = 0;
  std::uint64_t polls_ = 0;
  Bytes unpassed_bytes_ = 0;  // still pending on the streams that were polled
};

}  // namespace cudapool
