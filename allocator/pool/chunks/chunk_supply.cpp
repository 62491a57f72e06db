#include "allocator/pool/chunks/chunk_supply.hpp"

namespace cudapool {
namespace {

bool is_passed(const Chunk& chunk) {
  return std::ranges::all_of(chunk.blocks,
                             [](const Block& block) { return block.stream == StreamId::none; });
}

bool is_stale(const Chunk& chunk, std::int64_t latest_ms) {
  return chunk.unwanted || chunk.idle_since_ms <= latest_ms;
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

Grant ChunkSupply::grow(const Request& request, PoolArena& home, bool /*is_full*/) noexcept {
  const Shape shape = pool_.shape_of(request.bytes);
  const Grant grant = add_chunk(home, chunk_size_for(shape), shape.band, request);
  if (grant.address != Address{}) forwarder_.forget_all_in(grant.address, chunk_size_for(shape));
  return grant;
}

Address ChunkSupply::reserve(Bytes bytes) noexcept {
  return add_chunk(pool_.arenas()[0], bytes, Band::reserve, {}).address;
}

Grant ChunkSupply::add_chunk(PoolArena& arena, Bytes size, Band band,
                             const Request& request) noexcept {
  {
    // Host memory comes first, so that a chunk never has to go straight back for want of it.
    const Guard guard{arena.lock};
    if (!arena.prepare_nodes()) return {};
    arena.set_nodes_aside(Arena::nodes_per_call);
  }
  Chunk* chunk = nullptr;
  const Status status = store_.acquire(size, band, chunk);
  if (chunk != nullptr && band != Band::reserve) {
    if (pool_.source().traits().on_card()) pool_.source().device.observe();
    pool_.learn_from_growth(size, 0);
  }

  const Guard guard{arena.lock};
  arena.put_nodes_back(Arena::nodes_per_call);
  if (chunk == nullptr) return {status, {}};
  Block& whole = arena.adopt(*chunk, StreamId::none, 0);
  if (request.bytes == 0) return {Status::ok, chunk->base()};
  return {Status::ok, pool_.place(arena, whole, request.bytes, Placement::anywhere)};
}

// Unlocks the arena for as long as the driver takes.
bool ChunkSupply::give_back(PoolArena& arena, Chunk& chunk, bool may_wait) {
  Budget& budget = pool_.source().asked().budget;
  const Bytes bytes = chunk.footprint;
  budget.returning.fetch_add(1);
  arena.evict(chunk);
  arena.set_nodes_aside(1);
  arena.lock.unlock();
  const bool is_gone = store_.release(chunk, may_wait);
  arena.lock.lock();
  arena.put_nodes_back(1);
  if (is_gone) {
    pool_.cache().note_return(bytes);
    budget.returns.fetch_add(1);
  } else {
    arena.adopt(chunk, StreamId::none, 0);
  }
  budget.returning.fetch_sub(1);
  return is_gone;
}

void ChunkSupply::reclaim(const ReclaimGoal& goal) noexcept {
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    pool_.arenas().file_recent(arena);
    // A chunk that can't go moves to the back, so each is tried once.
    Arena::Chunks& idle = arena.idle_chunks();
    for (std::size_t left = idle.size(); left != 0 && !idle.empty(); --left) {
      Chunk& chunk = idle.front();
      const bool is_spared = minus_or_zero(pool_.stock().bytes(), chunk.footprint) < goal.keep ||
                             (goal.spares_reserve && chunk.band == Band::reserve);
      if (is_passed(chunk) && !is_spared) {
        give_back(arena, chunk, goal.may_wait != MayWait::never);
      } else {
        idle.splice(idle.end(), idle, idle.begin());
      }
    }
  });
}

bool ChunkSupply::return_oldest(std::int64_t latest_ms, bool may_wait) noexcept {
  PoolArena* oldest = nullptr;
  std::int64_t oldest_ms = 0;
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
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
  return chunk == nullptr || give_back(arena, *chunk, may_wait);
}

bool ChunkSupply::trim_one(bool may_wait) noexcept {
  const std::int64_t overdue_before_ms = pool_.overdue_before_ms.load();
  const std::int64_t latest_ms =
      pool_.is_over_allowance() ? std::numeric_limits<std::int64_t>::max() : overdue_before_ms;
  const bool returned = return_oldest(latest_ms, may_wait);
  if (!returned && overdue_before_ms >= 0) pool_.overdue_before_ms.store(-1);
  return returned;
}

bool ChunkSupply::has_stale_chunk(std::int64_t latest_ms) noexcept {
  bool any = false;
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    const Arena::Chunks& idle = arena.idle_chunks();
    const auto oldest = std::find_if(
        idle.begin(), idle.end(), [](const Chunk& chunk) { return chunk.band != Band::reserve; });
    any = any || (oldest != idle.end() && is_stale(*oldest, latest_ms));
  });
  return any;
}

void ChunkSupply::trim() noexcept {
  while (trim_one(true)) continue;
}

void ChunkSupply::trim_for(const Pool& crowded, std::int64_t latest_ms) noexcept {
  while (crowded.is_over_shared_allowance() && return_oldest(latest_ms, true)) continue;
}

void ChunkSupply::decay(std::int64_t stale_before_ms) noexcept {
  const Source& source = pool_.source();
  if (pool_.cached_bytes() == 0) return;
  if (!pool_.is_over_allowance() && !has_stale_chunk(stale_before_ms)) return;
  source.before_peak_ends();
  pool_.arenas().poll_streams_and_contexts();
  pool_.overdue_before_ms.store(stale_before_ms);
  // What can't go without a stall stays until the program has paused, or until its next free. Much
  // RAM is worth a stall, at a moment when the GPU is idle.
  const auto may_go = [&] {
    const bool is_urgent = source.traits().on_host() && pool_.cached_bytes() >= least_large_release;
    return !source.traits().release_stalls ||
           services_.timeline.dormant(source.context.load(), is_urgent);
  };
  while (may_go() && trim_one(false)) continue;
}

void ChunkSupply::drop(PoolArena& arena) noexcept {
  for (Arena::Chunks* chunks : {&arena.busy_chunks(), &arena.idle_chunks()}) {
    while (!chunks->empty()) {
      Chunk& chunk = chunks->front();
      pool_.source().budget.remove_strandable(chunk.strandable);
      arena.evict(chunk);
      store_.drop(chunk);
    }
  }
}

}  // namespace cudapool
