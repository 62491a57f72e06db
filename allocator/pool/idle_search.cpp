#include "allocator/pool/idle_search.hpp"

namespace cudapool {

Address IdleSearch::in_pool(ArenaChoice& choice) noexcept {
  const Budget& budget = pool_.source().budget;
  Address address{};
  bool polls_too_often = false;
  PoolArena& home =
      pool_.with_home(choice, [&](PoolArena& arena) HOLDING(arena.lock) -> PoolArena& {
        address = pool_.take(arena, request_, Placement::careful);
        polls_too_often = arena.polls.used_up(arena.tally.allocations);
        most_polls_ = arena.polls.most_for_a_miss(arena.tally.allocations);
        if (polls_too_often) arena.keep_streams_apart(true);
        if (is_crowded(budget.held(), budget.capacity())) arena.keep_streams_apart(false);
        return arena;
      });
  if (address == Address{}) address = after_followed_events(home);
  if (address != Address{}) return address;

  const bool grows_instead = polls_too_often && may_grow_instead();
  if (budget.room() < chunk_size_for(shape_)) most_polls_ = ~std::uint64_t{0};
  if (grows_instead) most_polls_ = 0;
  address = known_then_polled([&](bool poll) { return among_pending(home, poll); });
  if (address == Address{} &&
      (pool_.traits().changes_arenas || !(grows_instead || is_time_to_move(home)))) {
    address = in_other_arenas(home);
  }

  if (polls_ != 0) {
    const Guard guard{home.lock};
    home.polls.spend(std::exchange(polls_, 0), home.tally.allocations);
  }
  if (address == Address{}) note_cause_of_growth(grows_instead);
  return address;
}

void IdleSearch::note_cause_of_growth(bool grows_instead) noexcept {
  CacheSize& cache = pool_.cache();
  // What a stream has not passed is as much in use as what is live.
  if (const Bytes unpassed = std::exchange(unpassed_bytes_, 0); unpassed != 0) {
    cache.note_need(pool_.source().account.live() + unpassed + shape_.size);
  }
  if (!grows_instead) return;
  const Bytes grown = pool_.stock().bytes() + chunk_size_for(shape_);
  cache.add_stream_slack(minus_or_zero(grown, pool_.worth_keeping()));
}

// Pages come to an arena by its growth, for which idle ones elsewhere go back.
bool IdleSearch::is_time_to_move(PoolArena& home) noexcept {
  const Bytes bytes = chunk_size_for(shape_);
  {
    const Guard guard{home.lock};
    if (bytes > pool_.source().budget.room() || !home.loans.pay_for_move(bytes)) return false;
  }
  // The last loan would otherwise count as needed there too.
  pool_.arenas().file_all_recent();
  return true;
}

Address IdleSearch::in_other_arenas(PoolArena& home) noexcept {
  ArenaSet& arenas = pool_.arenas();
  for (std::size_t index = 0; index < arenas.size(); ++index) {
    PoolArena& other = arenas[index];
    if (&other == &home || !is_worth_visiting(other)) continue;
    if (const Address address = after_followed_events(other); address != Address{}) return address;
    const Address address =
        known_then_polled([&](bool poll) { return from_other_arena(other, home, poll); });
    if (address == Address{}) continue;
    if (pool_.traits().changes_arenas) return address;
    // The block will go back to that arena, so the miss will come again.
    ++polls_;
    const Guard guard{home.lock};
    home.loans.add();
    return address;
  }
  return {};
}

template <typename Attempt>
Address IdleSearch::known_then_polled(const Attempt& attempt) noexcept {
  const Address address = attempt(false);
  return address == Address{} && polls_ < most_polls_ ? attempt(true) : address;
}

// The request's own stream is left alone: its blocks serve as they are.
bool IdleSearch::settle(PoolArena& arena, StreamId stream, bool poll) noexcept {
  if (stream == request_.stream) return false;
  if (poll) {
    ++polls_;
    timeline_.poll(stream);
  }
  const Epoch passed = timeline_.passed(stream);
  const Guard guard{arena.lock};
  arena.keep_ages_apart_for_streams();
  const bool any = arena.settle(stream, passed);
  if (poll) unpassed_bytes_ += arena.pending_on(stream)->bytes;
  return any;
}

Address IdleSearch::after_followed_events(PoolArena& arena) noexcept {
  if (request_.stream == StreamId::none) return {};
  for (const Point& point : timeline_.followed_by(request_.stream)) {
    if (point.stream == StreamId::none) break;
    const Guard guard{arena.lock};
    PendingFrees* theirs = arena.pending_on(point.stream);
    if (theirs == nullptr || !arena.prepare_nodes()) continue;
    const auto is_covered = [&](const Block& free) { return free.epoch <= point.epoch; };
    for (const Band band : {Band::reserve, shape_.band}) {
      if (Block* fit = theirs->holes.best_fit(shape_, band, is_covered); fit != nullptr) {
        return pool_.place(arena, *fit, request_.bytes, Placement::careful);
      }
    }
  }
  return {};
}

Address IdleSearch::among_pending(PoolArena& home, bool poll) noexcept {
  Address address{};
  pool_.arenas().for_each_pending(home, [&](StreamId stream) {
    if (settle(home, stream, poll)) {
      const Guard guard{home.lock};
      address = pool_.take(home, request_, Placement::careful);
    }
    return address == Address{} && (!poll || polls_ < most_polls_);
  });
  return address;
}

// Taking from a thread at work only passes the miss on, so the room to grow is used up first. Pages
// can't change arenas as a chunk can, so for them that holds whatever the thread does.
bool IdleSearch::is_worth_visiting(PoolArena& other) noexcept {
  const Guard guard{other.lock};
  pool_.arenas().file_recent(other);
  const std::uint64_t allocations = other.tally.allocations;
  const bool at_work = std::exchange(other.allocations_at_last_visit, allocations) != allocations;
  const bool has_room = pool_.stock().bytes() + shape_.size <= pool_.worth_keeping() &&
                        shape_.size <= pool_.source().budget.room() && !pool_.is_over_allowance();
  const bool can_be_spared = !at_work && pool_.traits().changes_arenas;
  return other.idle_bytes() >= shape_.size && (can_be_spared || !has_room);
}

Address IdleSearch::from_other_arena(PoolArena& other, PoolArena& home,
                                     bool poll) noexcept LOCKS_UNCHECKED {
  pool_.arenas().for_each_pending(other, [&](StreamId stream) {
    settle(other, stream, poll);
    return !poll || polls_ < most_polls_;
  });
  if (!pool_.traits().changes_arenas) {
    const Guard guard{other.lock};
    return pool_.take(other, request_, Placement::careful);
  }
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
      .beyond_usual = minus_or_zero(pool_.stock().bytes() + chunk_size_for(shape_), usual)};
  return request_.stream != StreamId::none &&
         may_grow_instead_of_polling(chunk_size_for(shape_), room);
}

Address IdleSearch::in_reserve_of(Pool& other) noexcept {
  const Source& theirs = other.source();
  // Plain memory can be used only in its own context.
  if (&theirs.budget != &pool_.source().budget || other.traits().returns_holes ||
      other.reserve_bytes() == 0 || request_.stream == StreamId::none ||
      timeline_.context_of(request_.stream) != theirs.context.load()) {
    return {};
  }

  PoolArena& arena = other.arenas()[0];
  other.arenas().poll_and_settle(arena);
  const Guard guard{arena.lock};
  Block* free = arena.best_fit(other.shape_of(request_.bytes), Band::reserve, request_.stream,
                               [](const Block& block) { return block.chunk->blocks_in_use != 0; });
  if (free == nullptr || !arena.prepare_nodes()) return {};
  return other.place(arena, *free, request_.bytes, Placement::anywhere);
}

Address IdleSearch::anywhere() noexcept {
  Address address{};
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    if (address == Address{}) address = pool_.take(arena, request_, Placement::anywhere);
  });
  return address;
}

}  // namespace cudapool
