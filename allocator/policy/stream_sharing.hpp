// When a miss polls the driver for blocks that other streams have passed, and when the pool grows
// instead. A block taken from a busy stream passes the miss on to it, so polling may never end.
#pragma once

#include "allocator/policy/placement.hpp"

namespace cudapool {

// `allocations` is an arena's count so far, which serves as the clock.
class PollBudget {
 public:
  [[nodiscard]] bool used_up(std::uint64_t allocations) const {
    return paid_at_ > allocations + burst * allocations_per_poll;
  }

  void spend(std::uint64_t polls, std::uint64_t allocations) {
    // Polls still go out when there is no room to grow, and must not run up a lasting debt.
    paid_at_ = std::min(std::max(paid_at_, allocations) + polls * allocations_per_poll,
                        allocations + 2 * burst * allocations_per_poll);
  }

 private:
  // A poll costs some twenty hits, so this about doubles the cost of an allocation.
  static constexpr std::uint64_t allocations_per_poll = 16;
  // A program that is starting up, or changing phase, polls freely.
  static constexpr std::uint64_t burst = 128;

  std::uint64_t paid_at_ = 0;
};

// Each busy stream needs a small chunk of its own, which one block may then pin. The bound on
// strandable bytes leaves this share of its 3% to them.
constexpr Bytes most_in_small_chunks_for_streams(Bytes capacity) { return capacity / 200; }

// Past this the driver serves small blocks, since it can pack those of many streams into one page.
constexpr bool too_many_busy_streams(std::uint64_t streams, Bytes capacity) {
  // Enough for an ordinary program, however small the card.
  constexpr std::uint64_t always_allowed = 16;
  return streams >
         std::max(always_allowed, most_in_small_chunks_for_streams(capacity) / small_chunk);
}

struct GrowthRoom {
  Bytes capacity = 0;
  Bytes held = 0;             // by all pools on the card
  Bytes cache_left = 0;       // under CUDAPOOL_CACHE
  Bytes beyond_usual = 0;     // what the pool would hold, with the new chunk, over its usual size
  Bytes in_small_chunks = 0;  // of this pool
};

constexpr bool may_grow_instead_of_polling(const Shape& shape, const GrowthRoom& room) {
  // The price in memory of keeping streams apart.
  const Bytes most = room.capacity / 64;
  const Bytes chunk = chunk_size_for(shape);
  // The work on a larger block dwarfs the polls, and a crowded card needs the memory more.
  if (chunk > largest_harmless_chunk(room.capacity) || room.held + 2 * most > room.capacity) {
    return false;
  }
  return chunk <= room.cache_left && room.beyond_usual <= most &&
         (shape.band != Band::small ||
          room.in_small_chunks + chunk <= most_in_small_chunks_for_streams(room.capacity));
}

// One event each time a stream's pending bytes double lets other streams have them soon, and costs
// a loop that reuses them nothing. `at_last_event` is 0 once the stream has passed a free.
constexpr bool is_worth_an_event(Bytes pending, Bytes at_last_event) {
  // Less than this is not missed by another stream.
  constexpr Bytes least = 32_MiB;
  return pending >= std::max(2 * at_last_event, least);
}

// A thread that keeps colliding is among more threads than there are arenas, and moving won't help.
inline constexpr int most_moves_between_arenas = 8;

}  // namespace cudapool
