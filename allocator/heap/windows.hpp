// Places in a range where a block fits, though no one free block is large enough.
#pragma once

#include "allocator/heap/arena.hpp"

namespace cudapool {

// Neighbours that are free for one stream, with at most one gap among them.
struct Window {
  Block* first = nullptr;  // null if there is no such place
  Block* gap = nullptr;
  Bytes missing = 0;  // the pages that it needs at the front of the gap
};

// One with no gap. Null if there is none.
Block* find_run(Arena& arena, const Shape& shape, Band band, StreamId stream) HOLDING(arena.lock);
// Of those with a gap, the one that needs the fewest pages, and then the smallest gap.
Window find_window(Arena& arena, const Shape& shape, StreamId stream) HOLDING(arena.lock);

}  // namespace cudapool
