// The hot path: serving from an arena, and freeing into it.
#include "allocator/pool/allocator.hpp"

namespace cudapool {

Pool::Pool(Device& device, Kind kind, Backing* memory, StreamId context, std::uint32_t number)
    : device_{device},
      allocator_{device.allocator()},
      budget_{kind == Kind::pinned ? allocator_.host_budget() : device.budget()},
      account_{device.account(kind)},
      memory_{memory},
      kind_{kind},
      number_{number},
      alignment_{allocator_.options().alignment},
      // Blocks are rounded as the driver would round them, so a pooled one costs no more.
      granule_{std::max(alignment_, kind == Kind::async ? 4_KiB : 2_MiB)},
      pins_{kind == Kind::async && memory != nullptr ? std::make_unique<PagePins>() : nullptr},
      context_{context} {
  constexpr unsigned serial_bits = 44;
  std::uint64_t arena_number = std::uint64_t{number} * arenas_.size();
  for (PoolArena& arena : arenas_) {
    arena.pool = this;
    arena.serial_base = arena_number++ << serial_bits;
  }
}

Shape Pool::shape_of(Bytes bytes) const {
  const Bytes size = round_up(bytes, alignment_);
  if (size <= largest_small_block) return {size, alignment_, Band::small};
  return {round_up(bytes, granule_), granule_, Band::large};
}

// A thread moves only when it collides with another that allocates, so a calm program keeps all
// its memory in one arena.
void Pool::change_seat(ArenaChoice& choice) noexcept {
  constexpr int most_moves = 8;
  if (choice.moves == most_moves) return;
  ++choice.moves;
  choice.arena = (allocator_.choices_.fetch_add(1, std::memory_order_relaxed) + 1) % arenas_.size();
}

PoolArena& Pool::lock_home(ArenaChoice& choice) noexcept {
  // The reserve is one chunk, so all threads meet in its arena.
  if (reserve_bytes_.load(std::memory_order_relaxed) != 0) {
    arenas_[0].lock.lock();
    return arenas_[0];
  }
  PoolArena* arena = &arenas_[choice.arena];
  if (!arena->lock.try_lock()) [[unlikely]] {
    if (arena->last_seat.load(std::memory_order_relaxed) != &choice) change_seat(choice);
    arena = &arenas_[choice.arena];
    arena->lock.lock();
  }
  if (choice.arena >= arenas_used()) [[unlikely]] {
    raise_to<std::size_t>(used_, choice.arena + 1);
  }
  arena->last_seat.store(&choice, std::memory_order_relaxed);
  return *arena;
}

// What pinned pages may hold besides blocks. On a small card one block would use up a mere share.
Bytes Pool::most_pinned_idle() const {
  return std::max(budget_.most_exposure(), 2 * PagePins::page_bytes);
}

// Once pinned pages hold much besides blocks, a fit that is nearly as good and pins no new page
// wins. Others are seldom refused, because a miss costs as much as hundreds of hits.
template <typename Admit>
Block* Pool::fit_in_band(PoolArena& arena, Shape shape, StreamId stream, const Admit& admit) {
  Block* best = arena.best_fit(shape, shape.band, stream, admit);
  const auto pins_nothing = [this](const Block& free) {
    return free.chunk->blocks_in_use != 0 || pins_->cost_of(*free.chunk) == 0;
  };
  if (best == nullptr || !pins_ || pins_->stranded() <= most_pinned_idle() / 2 ||
      pins_nothing(*best)) {
    return best;
  }
  constexpr Bytes near_share = 64;
  shape.largest_hole = best->size + best->size / near_share;
  Block* near = arena.best_fit(shape, shape.band, stream, [&](const Block& free) {
    return pins_nothing(free) && admit(free);
  });
  if (near != nullptr) return near;
  // A page pinned in place of one just released adds nothing. A run with no release is a program
  // building something that lasts, and the driver would have packed that.
  const bool allowed = pins_->stranded() <= most_pinned_idle() ||
                       pins_->cost_of(*best->chunk) <= pins_->released() ||
                       chunk_bytes() <= 2 * account_.live();
  return allowed ? best : nullptr;
}

Block* Pool::find_fit(PoolArena& arena, const Shape& shape, StreamId stream, Placement placement) {
  const auto any = [](const Block&) { return true; };
  if (reserve_bytes_.load(std::memory_order_relaxed) != 0) {
    if (Block* fit = arena.best_fit(shape, Band::reserve, stream, any); fit != nullptr) return fit;
  }
  if (placement == Placement::anywhere) {
    Block* fit = arena.best_fit(shape, shape.band, stream, any);
    return fit != nullptr ? fit : arena.best_fit(shape, Band::large, stream, any);
  }
  if (shape.band == Band::small) return fit_in_band(arena, shape, stream, any);

  // A block in a far larger chunk would use up the exposure that many near fits need, and keep
  // the chunk from the requests that it suits. That doesn't matter while the chunk is small.
  constexpr Bytes most_times_larger = 3;
  const Bytes largest = std::max(shape.size * most_times_larger, largest_harmless());
  return fit_in_band(arena, shape, stream, [&](const Block& free) {
    const Chunk& chunk = *free.chunk;
    if (chunk.unwanted || chunk.size() > largest) return false;
    const Bytes added = minus_or_zero(chunk.size() - shape.size, chunk.strandable);
    return added == 0 || added <= budget_.exposure_on_offer();
  });
}

Record Pool::enter(PoolArena& arena, Bytes bytes) noexcept {
  constexpr int ms_per_second = 1000;
  account_.post(arena.tally, static_cast<std::int64_t>(bytes), arenas_used() > 1);
  return {.requested = bytes,
          .serial = arena.serial_base + ++arena.tally.allocations,
          .second = static_cast<std::uint32_t>(allocator_.now_ms() / ms_per_second)};
}

void Pool::leave(PoolArena& arena, Bytes bytes) noexcept {
  ++arena.tally.frees;
  account_.post(arena.tally, -static_cast<std::int64_t>(bytes), arenas_used() > 1);
}

Address Pool::hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept {
  arena.tally.page_hits += bytes > largest_small_block || block.chunk->blocks_in_use == 1 ? 1 : 0;
  block.record = enter(arena, bytes);
  return block.address();
}

Address Pool::place(PoolArena& arena, Block& free, const Shape& shape, Bytes bytes,
                    Placement placement) {
  Chunk& chunk = *free.chunk;
  Shape cut = shape;
  if (chunk.band == Band::large) {
    // A sliver too small for any large block stays with this one, which saves a split and a merge.
    constexpr Bytes sliver_share = 16;
    const Bytes sliver = free.size - shape.size;
    if (sliver <= std::min(shape.size / sliver_share, largest_small_block) &&
        padding(free, shape) == 0)
      cut.size = free.size;
    const Bytes added = minus_or_zero(chunk.size() - shape.size, chunk.strandable);
    if (added != 0 && !budget_.expose(added, placement == Placement::anywhere)) return {};
    chunk.strandable += added;
  }
  if (pins_ && chunk.blocks_in_use == 0) pins_->pin(chunk);
  return hand_out(arena, arena.carve(free, cut), bytes);
}

Address Pool::take(PoolArena& arena, const Request& request, Placement placement) noexcept {
  const Shape shape = shape_of(request.bytes);
  if (const Block* recent = arena.recent(); recent != nullptr) {
    if ((recent->size == shape.size || recent->record.requested == request.bytes) &&
        (recent->stream == request.stream || recent->stream == StreamId::none)) {
      return hand_out(arena, arena.revive_recent(), request.bytes);
    }
  }
  return search(arena, shape, request, placement);
}

[[gnu::noinline, gnu::flatten]] Address Pool::search(PoolArena& arena, const Shape& shape,
                                                     const Request& request,
                                                     Placement placement) noexcept {
  file_recent(arena);
  Block* free = arena.prepare_nodes() ? find_fit(arena, shape, request.stream, placement) : nullptr;
  return free != nullptr ? place(arena, *free, shape, request.bytes, placement) : Address{};
}

[[gnu::flatten]] Address Pool::try_allocate(const Request& request, ArenaChoice& choice) noexcept {
  if (request.bytes == 0 || request.bytes > budget_.total() || !pooled()) return {};
  PoolArena& arena = lock_home(choice);
  const std::lock_guard guard{arena.lock, std::adopt_lock};
  return take(arena, request, Placement::careful);
}

[[gnu::noinline, gnu::flatten]] void Pool::release_recent(PoolArena& arena) noexcept {
  Chunk& chunk = *arena.recent()->chunk;
  arena.release_recent();
  if (chunk.blocks_in_use != 0) return;
  if (chunk.strandable != 0) budget_.unexpose(std::exchange(chunk.strandable, 0));
  if (pins_) pins_->unpin(chunk, most_pinned_idle());
}

bool Pool::release(PoolArena& arena, Block& block, StreamId stream, Epoch epoch) noexcept {
  const Chunk& chunk = *block.chunk;
  leave(arena, block.record.requested);
  file_recent(arena);
  arena.keep_recent(block, stream, epoch, allocator_.now_ms());
  // The block stays recent only if nothing would be given back because of it.
  const bool overdue = overdue_before_ms_.load(std::memory_order_relaxed) >= 0;
  if (!overdue && !block.exported &&
      (chunk.blocks_in_use > 1 || (!chunk.unwanted && !may_be_over_allowance()))) {
    return false;
  }
  release_recent(arena);
  return overdue || (chunk.blocks_in_use == 0 && (chunk.unwanted || over_allowance()));
}

Bytes Pool::cached_bytes() const {
  Bytes sum = 0;
  for (std::size_t index = 0; index < arenas_used(); ++index) sum += arenas_[index].cached_bytes();
  return sum;
}

bool Pool::invariant() {
  bool sound = true;
  for_each_arena([&](const PoolArena& arena) { sound = sound && arena.invariant(); });
  return sound;
}

}  // namespace cudapool
