#include "allocator/heap/arena.hpp"

namespace cudapool {

bool Arena::add_stream(StreamId stream) noexcept try {
  const auto index = static_cast<std::size_t>(stream);
  if (index >= pending_.size()) pending_.resize(index + 1);
  pending_[index] = std::make_unique<PendingFrees>();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

// Among chunks, a pending block takes in a hole only in a large one, which is of most use whole.
bool Arena::can_absorb(const Block& block, const Block& neighbour) const {
  if (!neighbour.is_free()) return false;
  const Chunk& chunk = *block.chunk;
  if (chunk.is_range() && (frees_to_keep_apart_ != 0 || decay_is_waiting_)) {
    return neighbour.stream == block.stream &&
           (neighbour.epoch == block.epoch || neighbour.size < page_bytes);
  }
  return neighbour.stream == block.stream ||
         (neighbour.state == State::hole && (chunk.is_range() || chunk.band == Band::large));
}

// Moves `bytes` at one end of a filed block into a new block of the same state, not yet filed.
// The old one keeps its place among its stream's, which stays in order of age.
Block& Arena::cut(Block& free, Bytes bytes, bool from_front) noexcept {
  PendingFrees* own = pending_on(free.stream);
  Holes& sizes = own != nullptr ? own->holes : holes_;
  if (own != nullptr) own->bytes -= bytes;

  Block& piece = nodes_.take();
  piece.chunk = free.chunk;
  piece.size = bytes;
  piece.state = free.state;
  piece.stream = free.stream;
  piece.epoch = free.epoch;
  piece.written = free.written;
  piece.offset = from_front ? free.offset : free.offset + free.size - bytes;

  sizes.erase(free);
  unmappable_.erase(free);
  free.size -= bytes;
  if (from_front) free.offset += bytes;
  sizes.insert(free);
  if (own == nullptr) unmappable_.insert_if_so(free);

  const auto place = AddressTree::s_iterator_to(free);
  free.chunk->blocks.insert_before(from_front ? place : std::next(place), piece);
  return piece;
}

Block& Arena::carve(Block& free, const Shape& shape) noexcept {
  Chunk& chunk = *free.chunk;
  // In the reserve, small blocks gather at the far end, away from the large ones.
  const bool from_front = chunk.band != Band::reserve || shape.band != Band::small;
  if (const Bytes skip = padding(free, shape); skip != 0) file(cut(free, skip, true));

  Block* block = &free;
  if (free.size == shape.size) {
    unfile(free);
  } else {
    block = &cut(free, shape.size, from_front);
  }
  hints_.remember(*block);
  block->state = State::live;
  block->exported = false;
  block->marks = {};
  count_idle(chunk, -shape.size);
  if (chunk.blocks_in_use++ == 0) {
    remove_idle(chunk);
    busy_.push_back(chunk);
  }
  return *block;
}

void Arena::absorb(Block& block, Block& neighbour) noexcept {
  unfile(neighbour);
  block.chunk->blocks.erase(AddressTree::s_iterator_to(neighbour));
  block.written =
      block.written.within(block.span()).joined(neighbour.written.within(neighbour.span()));
  block.offset = std::min(block.offset, neighbour.offset);
  block.size += neighbour.size;
  block.epoch = std::max(block.epoch, neighbour.epoch);
  nodes_.put(neighbour);
}

void Arena::merge_and_file(Block& block) noexcept {
  for (Block* before = block.before(); before != nullptr && can_absorb(block, *before);
       before = block.before()) {
    absorb(block, *before);
  }
  for (Block* after = block.after(); after != nullptr && can_absorb(block, *after);
       after = block.after()) {
    absorb(block, *after);
  }
  file(block);
}

inline void Arena::note_free_in_range(const Block& block, std::int64_t now_ms) noexcept {
  block.chunk->pages->note_use(block.span(), now_ms);
  const StreamId last = std::exchange(last_stream_, block.stream);
  if (last != block.stream && last != StreamId::none) {
    keep_ages_apart_for_streams();
  } else if (frees_to_keep_apart_ != 0) {
    --frees_to_keep_apart_;
  }
}

void Arena::release(Block& block, StreamId stream, Epoch epoch, std::int64_t now_ms) noexcept {
  Chunk& chunk = *block.chunk;
  count_idle(chunk, block.size);
  block.stream = stream;
  if (chunk.is_range()) note_free_in_range(block, now_ms);
  block.epoch = epoch;
  // The driver gives each large block new pages, so an importer that is slow to close harms nobody.
  // It reuses the place of a small one, and the reserve could never get its own back.
  if (block.exported && chunk.band == Band::large) {
    block.state = State::retired;
    chunk.unwanted = true;
    if (stream != StreamId::none) pending_on(stream)->add(block);
  } else {
    block.state = stream == StreamId::none ? State::hole : State::pending;
    merge_and_file(block);
  }
  if (--chunk.blocks_in_use == 0) {
    busy_.erase(busy_.iterator_to(chunk));
    chunk.idle_since_ms = now_ms;
    add_idle(chunk);
  }
}

bool Arena::settle(StreamId stream, Epoch passed) noexcept {
  PendingFrees* own = pending_on(stream);
  bool any = false;
  while (own != nullptr && !own->oldest_first.empty() &&
         own->oldest_first.front().epoch <= passed) {
    Block& block = own->oldest_first.front();
    const bool is_free = block.is_free();
    is_free ? unfile(block) : own->remove(block);
    block.stream = StreamId::none;
    block.epoch = 0;
    own->bytes_at_last_event = 0;
    if (block.state == State::vacated) vacated_.push_back(block);
    if (!is_free) continue;
    block.state = State::hole;
    merge_and_file(block);
    any = true;
  }
  return any;
}

void Arena::make_holes_dirty() noexcept {
  written_holes_.clear_and_dispose([](Block* hole) {
    hole->chunk->dirty.add(std::exchange(hole->written, {}).within(hole->span()));
  });
}

Block& Arena::adopt(Chunk& chunk, StreamId stream, Epoch epoch) noexcept {
  Block& block = nodes_.take();
  block.chunk = &chunk;
  block.offset = 0;
  block.size = chunk.size();
  block.state = stream == StreamId::none ? State::hole : State::pending;
  block.stream = stream;
  block.epoch = epoch;
  // A pending chunk comes from another arena, which knew how much of it was written.
  block.written =
      stream != StreamId::none && chunk.turns_dirty != TurnsDirty::never ? block.span() : Span{};
  chunk.blocks.push_back(block);
  chunk.blocks_in_use = 0;
  chunk.strandable = 0;
  file(block);
  idle_bytes_ += block.size;
  add_idle(chunk);
  chunk.arena.store(this, std::memory_order_release);
  return block;
}

void Arena::evict(Chunk& chunk) noexcept {
  chunk.arena.store(nullptr, std::memory_order_release);
  chunk.blocks.clear_and_dispose([this](Block* block) HOLDING(lock) {
    if (block->is_free()) unfile(*block);
    if (block->state == State::retired && block->stream != StreamId::none) {
      pending_on(block->stream)->remove(*block);
    }
    if (block->is_free() || block->state == State::retired) idle_bytes_ -= block->size;
    block->state = State::hole;
    nodes_.put(*block);
  });
  if (chunk.blocks_in_use == 0) return remove_idle(chunk);
  busy_.erase(busy_.iterator_to(chunk));
}

inline void Arena::add_idle(Chunk& chunk) noexcept {
  idle_.insert(chunk.unwanted ? idle_.begin() : idle_.end(), chunk);
  idle_chunk_bytes_ += chunk.size();
  if (chunk.band == Band::reserve) return;
  cached_.store(cached_bytes() + chunk.footprint, std::memory_order_relaxed);
}

inline void Arena::remove_idle(Chunk& chunk) noexcept {
  idle_.erase(idle_.iterator_to(chunk));
  idle_chunk_bytes_ -= chunk.size();
  if (chunk.band == Band::reserve) return;
  cached_.store(cached_bytes() - chunk.footprint, std::memory_order_relaxed);
}

StreamId Arena::next_known(StreamId after) const {
  for (auto index = static_cast<std::size_t>(after) + 1; index < pending_.size(); ++index) {
    if (pending_[index]) return static_cast<StreamId>(index);
  }
  return StreamId::none;
}

StreamId Arena::next_pending(StreamId after) const {
  for (auto index = static_cast<std::size_t>(after) + 1; index < pending_.size(); ++index) {
    if (pending_[index] && pending_[index]->bytes != 0) return static_cast<StreamId>(index);
  }
  return StreamId::none;
}

IdleMemory Arena::idle_memory(bool exact) {
  const Bytes in_handles = has_ranges_ ? bytes_in_idle_handles(exact ? 1 : page_bytes) : 0;
  // Idle handles can be mapped side by side, wherever they lie.
  IdleMemory idle{idle_bytes_, idle_chunk_bytes_ + in_handles, free_blocks_,
                  std::max(holes_.largest(), in_handles)};
  for (const auto& own : pending_) {
    if (own && own->bytes != 0)
      idle.largest_block = std::max(idle.largest_block, own->holes.largest());
  }
  if (recent_ == nullptr) return idle;

  const Chunk& chunk = *recent_->chunk;
  Bytes merged = recent_->size;
  ++idle.blocks;
  const auto take_in = [&](auto neighbour, const auto& end) HOLDING(lock) {
    for (; neighbour != end && can_absorb(*recent_, *neighbour); ++neighbour) {
      merged += neighbour->size;
      --idle.blocks;
    }
  };
  const auto place = chunk.blocks.iterator_to(*recent_);
  take_in(std::next(place), chunk.blocks.end());
  take_in(std::make_reverse_iterator(place), std::make_reverse_iterator(chunk.blocks.begin()));
  idle.bytes += recent_->size;
  idle.largest_block = std::max(idle.largest_block, merged);
  if (chunk.blocks_in_use == 1) idle.returnable += chunk.size();
  return idle;
}

// The blocks tile the chunk, and no two neighbours should have merged.
bool Arena::chunk_is_sound(const Chunk& chunk) const {
  chunk.blocks.check();
  Bytes end = 0;
  std::uint32_t blocks_in_use = chunk.is_range() ? 1 : 0;
  const Block* before = nullptr;
  for (const Block& block : chunk.blocks) {
    if (block.offset != end || block.size == 0 || block.chunk != &chunk) return false;
    const bool must_merge = block.state == State::hole || block.state == State::gap ||
                            (block.state == State::pending && !chunk.is_range());
    if (before != nullptr && must_merge && before->state == block.state &&
        before->stream == block.stream) {
      return false;
    }
    if (block.state <= State::recent) ++blocks_in_use;
    end += block.size;
    before = &block;
  }
  return end == chunk.size() && blocks_in_use == chunk.blocks_in_use && chunk.arena.load() == this;
}

bool Arena::invariant() const {
  Bytes idle = 0;
  Bytes in_idle_chunks = 0;
  std::uint64_t free = 0;
  for (const Chunks* chunks : {&busy_, &idle_}) {
    for (const Chunk& chunk : *chunks) {
      if (!chunk_is_sound(chunk) || (chunk.blocks_in_use == 0) != (chunks == &idle_)) return false;
      if (chunk.blocks_in_use == 0) in_idle_chunks += chunk.size();
      for (const Block& block : chunk.blocks) {
        if (block.is_free()) ++free;
        if (block.is_free() || block.state == State::retired) idle += block.size;
      }
    }
  }

  std::uint64_t filed = 0;
  const auto holds_only = [&filed](const Holes& sizes, StreamId stream) {
    return sizes.invariant([&](const Block& block) {
      ++filed;
      return block.is_free() && block.stream == stream;
    });
  };
  if (!holds_only(holes_, StreamId::none)) return false;
  for (auto stream = next_pending(StreamId::none); stream != StreamId::none;
       stream = next_pending(stream)) {
    if (!holds_only(pending_on(stream)->holes, stream)) return false;
  }
  return filed == free && free == free_blocks_ && idle == idle_bytes_ &&
         in_idle_chunks == idle_chunk_bytes_;
}

}  // namespace cudapool
