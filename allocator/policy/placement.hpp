// Which chunks a large block may go into.
//
// One small live block can pin a large chunk, so the worst case is what is bounded: a chunk's
// strandable bytes are its size less its smallest block.
#pragma once

#include <algorithm>

#include "allocator/policy/sizes.hpp"

namespace cudapool {

// `capacity`, here and in the other policies, is the memory that the process could get.

// `room` is the capacity less what is live: a program that has filled most of the card for good
// has only the rest to lose. This is the 2.5% that the manual promises.
constexpr Bytes most_strandable(Bytes room) { return room / 40; }

// A chunk so small beside the card that leaving it idle doesn't matter.
constexpr Bytes largest_harmless_chunk(Bytes capacity) { return capacity / 2000; }

struct ChunkUse {
  Bytes size = 0;
  Bytes strandable = 0;

  [[nodiscard]] constexpr Bytes strandable_added_by(Bytes block) const {
    return minus_or_zero(size - block, strandable);
  }
};

struct StrandingBudget {
  Bytes capacity = 0;
  Bytes room = 0;
  Bytes strandable = 0;  // of all chunks
};

constexpr bool may_place(Bytes block, const ChunkUse& chunk, const StrandingBudget& budget) {
  // A block in a far larger chunk would use up the budget that many near fits need, and keep the
  // chunk from the requests that it suits.
  constexpr Bytes most_times_larger = 3;
  if (chunk.size > std::max(block * most_times_larger, largest_harmless_chunk(budget.capacity))) {
    return false;
  }
  // No one block takes more than half of what is left, so near fits always find room.
  const Bytes left = minus_or_zero(most_strandable(budget.room), budget.strandable);
  return chunk.strandable_added_by(block) <= left / 2;
}

// A block that has a chunk to itself wastes all the rest of it.
constexpr bool may_fill_alone(Bytes block, Bytes chunk) { return chunk - block <= block / 4; }

// A remainder too small for any large block stays with this one, which saves a split and a merge.
constexpr bool takes_whole_hole(Bytes block, Bytes hole) {
  constexpr Bytes largest_share = 16;
  return hole - block <= std::min(block / largest_share, largest_small_block);
}

}  // namespace cudapool
