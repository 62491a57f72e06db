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

  // While there is room to grow. So polls for each allocation are few, however many streams are
  // busy.
  [[nodiscard]] std::uint64_t most_for_a_miss(std::uint64_t allocations) const {
    constexpr std::uint64_t least = 3;
    return least + (allocations - spent_at_);
  }

  void spend(std::uint64_t polls, std::uint64_t allocations) {
    spent_at_ = allocations;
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
  std::uint64_t spent_at_ = 0;
};

struct GrowthRoom {
  Bytes capacity = 0;
  Bytes held = 0;          // by all pools on the card
  Bytes cache_left = 0;    // under CUDAPOOL_CACHE
  Bytes beyond_usual = 0;  // what the pool would hold, with the new block, over its usual size
};

// The price in memory of keeping streams apart.
constexpr Bytes most_to_keep_streams_apart(Bytes capacity) { return capacity / 64; }

// A crowded card needs the memory more than the speed.
constexpr bool is_crowded(Bytes held, Bytes capacity) {
  return held + 2 * most_to_keep_streams_apart(capacity) > capacity;
}

constexpr bool may_grow_instead_of_polling(Bytes block, const GrowthRoom& room) {
  // The work on a larger block dwarfs the polls.
  return block <= largest_harmless_chunk(room.capacity) && !is_crowded(room.held, room.capacity) &&
         block <= room.cache_left && room.beyond_usual <= most_to_keep_streams_apart(room.capacity);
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
