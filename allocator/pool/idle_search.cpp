#include "allocator/pool/idle_search.hpp"

namespace cudapool {

Address IdleSearch::in_pool(ArenaChoice& choice) noexcept {
  Address address{};
  bool polls_too_often = false;
  PoolArena& home =
      pool_.with_home(choice, [&](PoolArena& arena) HOLDING(arena.lock) -> PoolArena& {
        address = pool_.take(arena, request_, Placement::careful);
        polls_too_often = arena.polls.used_up(arena.tally.allocations);
        if (polls_too_often) arena.keep_streams_apart(true);
        return arena;
      });
  if (address != Address{}) return address;

  may_poll_ = !polls_too_often || !may_grow_instead();
  address = known_then_polled([&](bool poll) { return among_pending(home, poll); });
  ArenaSet& arenas = pool_.arenas();
  for (std::size_t index = 0; address == Address{} && index < arenas.size(); ++index) {
    PoolArena& other = arenas[index];
    if (&other == &home || !is_worth_visiting(other)) continue;
    address = known_then_polled([&](bool poll) { return from_other_arena(other, home, poll); });
  }

  if (polls_ != 0) {
    const Guard guard{home.lock};
    home.polls.spend(std::exchange(polls_, 0), home.tally.allocations);
  }
  if (address == Address{} && !may_poll_) {
    const Bytes grown = pool_.store().bytes() + chunk_size_for(shape_);
    pool_.cache().add_stream_slack(minus_or_zero(grown, pool_.worth_keeping()));
  }
  return address;
}

template <typename Attempt>
Address IdleSearch::known_then_polled(const Attempt& attempt) noexcept {
  const Address address = attempt(false);
  return address == Address{} && may_poll_ ? attempt(true) : address;
}

bool IdleSearch::settle(PoolArena& arena, StreamId stream, bool poll) noexcept {
  if (poll && stream != request_.stream) ++polls_;
  if (poll) timeline_.poll(stream);
  return pool_.arenas().settle(arena, stream);
}

Address IdleSearch::among_pending(PoolArena& home, bool poll) noexcept {
  Address address{};
  pool_.arenas().for_each_pending(home, [&](StreamId stream) {
    if (!settle(home, stream, poll)) return true;
    const Guard guard{home.lock};
    address = pool_.take(home, request_, Placement::careful);
    return address == Address{};
  });
  return address;
}

// Taking from a thread at work only passes the miss on, so the room to grow is used up first.
bool IdleSearch::is_worth_visiting(PoolArena& other) noexcept {
  const Guard guard{other.lock};
  pool_.arenas().file_recent(other);
  const std::uint64_t allocations = other.tally.allocations;
  const bool at_work = std::exchange(other.allocations_at_last_visit, allocations) != allocations;
  const bool has_room =
      pool_.store().bytes() + shape_.size <= pool_.worth_keeping() && !pool_.is_over_allowance();
  return other.idle_bytes() >= shape_.size && !(at_work && has_room);
}

Address IdleSearch::from_other_arena(PoolArena& other, PoolArena& home,
                                     bool poll) noexcept LOCKS_UNCHECKED {
  pool_.arenas().for_each_pending(other, [&](StreamId stream) {
    settle(other, stream, poll);
    return true;
  });
  // The only place that holds two arenas' locks; scoped_lock avoids the deadlock.
  const std::scoped_lock guard{other.lock, home.lock};
  return move_fit(other, home);
}

// A whole chunk moves to the thread's arena. A part of one is cut where it is.
Address IdleSearch::move_fit(PoolArena& other, PoolArena& home) noexcept {
  if (!other.prepare_nodes() || !home.prepare_nodes()) return {};
  Block* free = pool_.find_fit(other, shape_, request_.stream, Placement::careful);
  if (free == nullptr) return {};
  Chunk& chunk = *free->chunk;
  const StreamId stream = free->stream;
  const Epoch epoch = free->epoch;
  if (free->size != chunk.size() || chunk.band == Band::reserve || !home.prepare_stream(stream)) {
    return pool_.place(other, *free, request_.bytes, Placement::careful);
  }
  other.evict(chunk);
  return pool_.place(home, home.adopt(chunk, stream, epoch), request_.bytes, Placement::careful);
}

bool IdleSearch::may_grow_instead() noexcept {
  const Budget& budget = pool_.source().budget;
  const Bytes usual = pool_.worth_keeping() - pool_.cache().stream_slack();
  const GrowthRoom room{
      .capacity = budget.capacity(),
      .held = budget.held(),
      .cache_left = minus_or_zero(budget.cache_allowance(), pool_.cached_bytes()),
      .beyond_usual = minus_or_zero(pool_.store().bytes() + chunk_size_for(shape_), usual),
      .in_small_chunks = pool_.store().bytes_in(Band::small)};
  return request_.stream != StreamId::none && may_grow_instead_of_polling(shape_, room) &&
         !is_one_stream_too_many();
}

bool IdleSearch::is_one_stream_too_many() noexcept {
  if (request_.stream == StreamId::none || shape_.band != Band::small) return false;
  ArenaSet& arenas = pool_.arenas();
  std::uint64_t streams = 0;
  for (std::size_t index = 0; index < arenas.size(); ++index) {
    arenas.for_each_pending(arenas[index], [&](StreamId) { return ++streams != 0; });
  }
  return too_many_busy_streams(streams, pool_.source().budget.capacity());
}

Address IdleSearch::in_reserve_of(Pool& other) noexcept {
  const Source& own = pool_.source();
  const Source& theirs = other.source();
  if (&theirs.budget != &own.budget || theirs.kind == own.kind || other.reserve_bytes() == 0) {
    return {};
  }
  // Async memory can be used in any context, and plain memory only in its own.
  const bool is_plain = request_.stream == StreamId::none;
  if (!is_plain && timeline_.context_of(request_.stream) != theirs.context.load()) return {};

  PoolArena& arena = other.arenas()[0];
  other.arenas().poll_and_settle(arena);
  const Guard guard{arena.lock};
  Block* free = arena.best_fit(other.shape_of(request_.bytes), Band::reserve, request_.stream,
                               [](const Block& block) { return block.chunk->blocks_in_use != 0; });
  if (free == nullptr || !arena.prepare_nodes()) return {};
  Chunk& chunk = *free->chunk;
  const Address address = other.place(arena, *free, request_.bytes, Placement::anywhere);
  arena.block_at(chunk, address).free_must_wait = is_plain;
  return address;
}

Address IdleSearch::anywhere() noexcept {
  Address address{};
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    if (address == Address{}) address = pool_.take(arena, request_, Placement::anywhere);
  });
  return address;
}

}  // namespace cudapool
