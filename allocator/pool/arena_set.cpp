#include "allocator/pool/arena_set.hpp"

namespace cudapool {

ArenaSet::ArenaSet(Pool& pool, Source& source, Services& services)
    : services_{services}, budget_{source.budget} {
  // Each arena numbers its blocks in a range of its own. The first range is for Holdings.
  constexpr unsigned serial_bits = 44;
  std::uint64_t range = std::uint64_t{source.number} * arenas_.size();
  for (PoolArena& arena : arenas_) {
    arena.pool = &pool;
    arena.serial_base = ++range << serial_bits;
  }
}

// A thread moves only when it collides with another that allocates, so a calm program keeps all
// its memory in one arena.
PoolArena& ArenaSet::lock_home(ArenaChoice& choice, bool has_reserve) noexcept {
  if (has_reserve) {
    arenas_[0].lock.lock();
    return arenas_[0];
  }
  PoolArena* arena = &arenas_[choice.arena];
  if (!arena->lock.try_lock()) [[unlikely]] {
    const bool collided = arena->last_user.load(std::memory_order_relaxed) != &choice;
    if (collided && choice.moves < most_moves_between_arenas) {
      ++choice.moves;
      choice.arena = ++services_.moves_between_arenas % arenas_.size();
    }
    arena = &arenas_[choice.arena];
    arena->lock.lock();
  }
  if (choice.arena >= size()) [[unlikely]] {
    raise_to(used_, choice.arena + 1);
  }
  arena->last_user.store(&choice, std::memory_order_relaxed);
  return *arena;
}

Bytes ArenaSet::cached_bytes() const {
  Bytes sum = 0;
  for (std::size_t index = 0; index < size(); ++index) sum += arenas_[index].cached_bytes();
  return sum;
}

StreamId ArenaSet::next_pending(PoolArena& arena, StreamId after) noexcept {
  const Guard guard{arena.lock};
  file_recent(arena);
  return arena.next_pending(after);
}

bool ArenaSet::settle(PoolArena& arena, StreamId stream) noexcept {
  const Epoch passed = services_.timeline.passed(stream);
  const Guard guard{arena.lock};
  return arena.settle(stream, passed);
}

void ArenaSet::settle_all(PoolArena& arena) noexcept {
  const Guard guard{arena.lock};
  file_recent(arena);
  for (auto stream = arena.next_pending(StreamId::none); stream != StreamId::none;
       stream = arena.next_pending(stream)) {
    arena.settle(stream, services_.timeline.passed(stream));
  }
}

void ArenaSet::poll_and_settle(PoolArena& arena) noexcept {
  for_each_pending(arena, [&](StreamId stream) {
    services_.timeline.poll(stream);
    settle(arena, stream);
    return true;
  });
}

void ArenaSet::poll_streams_and_contexts() noexcept {
  for (std::size_t index = 0; index < size(); ++index) {
    for_each_pending(arenas_[index], [&](StreamId stream) {
      services_.timeline.poll(stream);
      services_.timeline.poll_context_of(stream);
      settle(arenas_[index], stream);
      return true;
    });
  }
}

[[gnu::noinline, gnu::flatten]] void ArenaSet::release_recent(PoolArena& arena) noexcept {
  Chunk& chunk = *arena.recent()->chunk;
  arena.release_recent();
  if (chunk.blocks_in_use == 0 && chunk.strandable != 0) {
    budget_.remove_strandable(std::exchange(chunk.strandable, 0));
  }
}

void ArenaSet::file_all_recent() noexcept {
  for_each([this](PoolArena& arena) HOLDING(arena.lock) { file_recent(arena); });
}

}  // namespace cudapool
