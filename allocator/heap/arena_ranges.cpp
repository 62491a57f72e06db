// What an arena does only for ranges.
#include "allocator/heap/arena.hpp"

namespace cudapool {
namespace {

bool is_idle(const Block& block) { return block.is_free() || block.state == State::recent; }

}  // namespace

void Arena::adopt_range(Chunk& range) noexcept {
  Block& gap = nodes_.take();
  gap.chunk = &range;
  gap.offset = 0;
  gap.size = range.size();
  gap.state = State::changing;
  range.blocks.push_back(gap);
  range.blocks_in_use = 1;
  busy_.push_back(range);
  has_ranges_ = true;
  put_in(gap, State::gap);
  range.arena.store(this, std::memory_order_release);
}

// Gives the part from `offset` on. Neither part is filed.
Block& Arena::split(Block& block, Bytes offset) noexcept {
  Block& rest = nodes_.take();
  rest.chunk = block.chunk;
  rest.offset = offset;
  rest.size = block.span().end - offset;
  rest.state = block.state;
  rest.stream = block.stream;
  rest.epoch = block.epoch;
  rest.written = block.written;
  block.size -= rest.size;
  block.chunk->blocks.insert_before(std::next(AddressTree::s_iterator_to(block)), rest);
  return rest;
}

void Arena::refile(Block& block) noexcept {
  block.state == State::gap ? gaps_.push_back(block) : file(block);
}

Block& Arena::take_out(Block& block, Span part) noexcept {
  if (block.is_free()) {
    unfile(block);
    count_idle(*block.chunk, -part.size());
  } else {
    Blocks& list = block.state == State::gap ? gaps_ : vacated_;
    list.erase(list.iterator_to(block));
  }
  if (part.end != block.span().end) refile(split(block, part.end));
  Block& taken = part.begin != block.offset ? split(block, part.begin) : block;
  if (&taken != &block) refile(block);
  taken.state = State::changing;
  return taken;
}

void Arena::file_gap(Block& gap) noexcept {
  const auto take_in = [&](Block* neighbour) HOLDING(lock) {
    if (neighbour == nullptr || neighbour->state != State::gap) return;
    gaps_.erase(gaps_.iterator_to(*neighbour));
    gap.chunk->blocks.erase(AddressTree::s_iterator_to(*neighbour));
    gap.offset = std::min(gap.offset, neighbour->offset);
    gap.size += neighbour->size;
    nodes_.put(*neighbour);
  };
  take_in(gap.before());
  take_in(gap.after());
  gaps_.push_back(gap);
}

void Arena::put_in(Block& changing, State state, StreamId stream, Epoch epoch) noexcept {
  changing.state = state;
  changing.stream = stream;
  changing.epoch = epoch;
  if (state == State::gap) {
    changing.written = {};
    changing.chunk->dirty.remove(changing.span());
    return file_gap(changing);
  }
  if (state == State::vacated) {
    return stream != StreamId::none ? pending_on(stream)->add(changing)
                                    : vacated_.push_back(changing);
  }
  count_idle(*changing.chunk, changing.size);
  merge_and_file(changing);
}

void Arena::put_in_front(Block& changing, Bytes bytes, StreamId stream, Epoch epoch) noexcept {
  if (bytes == 0) return put_in(changing, State::gap);
  if (bytes != changing.size) put_in(split(changing, changing.offset + bytes), State::gap);
  if (changing.chunk->turns_dirty != TurnsDirty::never) changing.written = changing.span();
  put_in(changing, State::pending, stream, epoch);
}

Block& Arena::join(Block& first, Bytes bytes) noexcept {
  unfile(first);
  while (first.size < bytes) {
    Block* next = first.after();
    // What is not needed stays free for whoever it was free for.
    if (first.size + next->size > bytes) file(*(next = &cut(*next, bytes - first.size, true)));
    if (next->state == State::pending) {
      first.state = State::pending;
      first.stream = next->stream;
    }
    absorb(first, *next);
  }
  file(first);
  return first;
}

void Arena::hand_over(StreamId from, Epoch until, StreamId to, Epoch epoch) noexcept {
  PendingFrees& theirs = *pending_on(from);
  for (auto next = theirs.oldest_first.begin(); next != theirs.oldest_first.end();) {
    Block& block = *next++;
    if (block.state != State::pending || block.epoch > until) continue;
    unfile(block);
    block.stream = to;
    block.epoch = epoch;
    merge_and_file(block);
  }
}

void Arena::empty_range(Chunk& range) noexcept {
  // Merging takes in only holes, which the walk need not visit.
  for (Block* block = &*range.blocks.begin(); block != nullptr; block = block->after()) {
    if (block->state == State::pending) {
      unfile(*block);
    } else if (block->state == State::live || block->state == State::claimed) {
      count_idle(range, block->size);
      --range.blocks_in_use;
    } else {
      continue;
    }
    block->state = State::hole;
    block->stream = StreamId::none;
    block->epoch = 0;
    if (range.turns_dirty != TurnsDirty::never) block->written = block->span();
    merge_and_file(*block);
  }
}

// Each run of idle neighbours is counted from its first block of `least` bytes or more.
Bytes Arena::bytes_in_idle_handles(Bytes least) {
  Bytes bytes = 0;
  const auto count_run = [&](Block& seed) {
    Span run = seed.span();
    for (Block* block = seed.before(); block != nullptr && is_idle(*block);
         block = block->before()) {
      if (block->size >= least) return false;
      run.begin = block->offset;
    }
    for (Block* block = seed.after(); block != nullptr && is_idle(*block); block = block->after()) {
      run.end = block->span().end;
    }
    bytes += seed.chunk->pages->handles_in(run).size();
    return false;
  };
  holes_.find_large(least, count_run);
  for (const auto& own : pending_) {
    if (own && own->bytes != 0) own->holes.find_large(least, count_run);
  }
  if (recent_ != nullptr && recent_->size >= least) count_run(*recent_);
  return bytes;
}

}  // namespace cudapool
