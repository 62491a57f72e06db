#include "allocator/pool/chunk_return.hpp"

namespace cudapool {
namespace {

bool is_passed(const Chunk& chunk) {
  return std::ranges::all_of(chunk.blocks,
                             [](const Block& block) { return block.stream == StreamId::none; });
}

bool is_stale(const Chunk& chunk, std::int64_t latest_ms) {
  return chunk.unwanted || chunk.idle_since_ms <= latest_ms;
}

// Unlocks the arena for as long as the driver takes.
bool give_back(Pool& pool, PoolArena& arena, Chunk& chunk, bool may_wait) HOLDING(arena.lock) {
  Budget& budget = pool.source().asked().budget;
  const Bytes bytes = chunk.footprint;
  budget.returning.fetch_add(1);
  arena.evict(chunk);
  arena.set_nodes_aside(1);
  arena.lock.unlock();
  const bool is_gone = pool.chunks().release(chunk, may_wait);
  arena.lock.lock();
  arena.put_nodes_back(1);
  if (is_gone) {
    pool.cache().note_return(bytes);
    budget.returns.fetch_add(1);
  } else {
    arena.adopt(chunk, StreamId::none, 0);
  }
  budget.returning.fetch_sub(1);
  return is_gone;
}

Chunk* oldest_in(PoolArena& arena, std::int64_t latest_ms) HOLDING(arena.lock) {
  for (Chunk& chunk : arena.idle_chunks()) {
    if (chunk.band == Band::reserve) continue;
    if (!is_stale(chunk, latest_ms)) return nullptr;
    if (is_passed(chunk)) return &chunk;
  }
  return nullptr;
}

}  // namespace

void return_chunks(Pool& pool, Bytes keep, bool from_reserve, bool may_wait) noexcept {
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    pool.arenas().file_recent(arena);
    // A chunk that can't go moves to the back, so each is tried once.
    Arena::Chunks& idle = arena.idle_chunks();
    for (std::size_t left = idle.size(); left != 0 && !idle.empty(); --left) {
      Chunk& chunk = idle.front();
      const bool is_spared = minus_or_zero(pool.stock().bytes(), chunk.footprint) < keep ||
                             (!from_reserve && chunk.band == Band::reserve);
      if (is_passed(chunk) && !is_spared) {
        give_back(pool, arena, chunk, may_wait);
      } else {
        idle.splice(idle.end(), idle, idle.begin());
      }
    }
  });
}

bool return_oldest_chunk(Pool& pool, std::int64_t latest_ms, bool may_wait) noexcept {
  PoolArena* oldest = nullptr;
  std::int64_t oldest_ms = 0;
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    const Chunk* chunk = oldest_in(arena, latest_ms);
    if (chunk == nullptr) return;
    const std::int64_t since_ms = chunk->unwanted ? -1 : chunk->idle_since_ms;
    if (oldest != nullptr && since_ms >= oldest_ms) return;
    oldest = &arena;
    oldest_ms = since_ms;
  });
  if (oldest == nullptr) return false;

  PoolArena& arena = *oldest;
  const Guard guard{arena.lock};
  Chunk* chunk = oldest_in(arena, latest_ms);
  return chunk == nullptr || give_back(pool, arena, *chunk, may_wait);
}

bool trim_one_chunk(Pool& pool, bool may_wait) noexcept {
  const std::int64_t overdue_before_ms = pool.overdue_before_ms.load();
  const std::int64_t latest_ms =
      pool.is_over_allowance() ? std::numeric_limits<std::int64_t>::max() : overdue_before_ms;
  const bool returned = return_oldest_chunk(pool, latest_ms, may_wait);
  if (!returned && overdue_before_ms >= 0) pool.overdue_before_ms.store(-1);
  return returned;
}

bool has_stale_chunk(Pool& pool, std::int64_t latest_ms) noexcept {
  bool any = false;
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    const Arena::Chunks& idle = arena.idle_chunks();
    const auto oldest = std::find_if(
        idle.begin(), idle.end(), [](const Chunk& chunk) { return chunk.band != Band::reserve; });
    any = any || (oldest != idle.end() && is_stale(*oldest, latest_ms));
  });
  return any;
}

}  // namespace cudapool
