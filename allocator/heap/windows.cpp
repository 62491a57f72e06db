#include "allocator/heap/windows.hpp"

namespace cudapool {
namespace {

bool is_free_for(const Block* block, StreamId stream) {
  return block != nullptr && block->is_free() &&
         (block->stream == stream || block->stream == StreamId::none);
}

Bytes end_if_from(const Block& first, const Shape& shape) {
  return first.offset + padding(first, shape) + shape.size;
}

// Whether the block and the free ones after it reach that far.
bool reaches(Block* block, Bytes end, StreamId stream) {
  while (block->span().end < end) {
    block = block->after();
    if (!is_free_for(block, stream)) return false;
  }
  return true;
}

}  // namespace

// Holes merge with each other, so each run has one of the stream's own blocks as its first or
// second.
Block* find_run(Arena& arena, const Shape& shape, Band band, StreamId stream) {
  PendingFrees* own = arena.pending_on(stream);
  if (own == nullptr) return nullptr;
  for (Block& block : own->oldest_first) {
    if (!block.is_free() || block.chunk->band != band) continue;
    Block* before = block.before();
    Block* first = before != nullptr && before->state == State::hole ? before : &block;
    if (is_free_for(first->before(), stream)) continue;
    if (reaches(first, end_if_from(*first, shape), stream)) return first;
  }
  return nullptr;
}

Window find_window(Arena& arena, const Shape& shape, StreamId stream) {
  Window best;
  for (Block& gap : arena.gaps()) {
    if (gap.chunk->band != shape.band) continue;
    Block* first = &gap;
    while (is_free_for(first->before(), stream)) first = first->before();
    const Bytes end = std::max(end_if_from(*first, shape), gap.offset + 1);
    const Bytes missing = std::min(gap.size, round_up(end - gap.offset, page_bytes));
    const bool is_better = best.first == nullptr || missing < best.missing ||
                           (missing == best.missing && gap.size < best.gap->size);
    if (is_better && reaches(&gap, end, stream)) best = {first, &gap, missing};
  }
  return best;
}

}  // namespace cudapool
