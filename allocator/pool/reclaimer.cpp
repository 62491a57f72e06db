#include "allocator/pool/reclaimer.hpp"

#include "allocator/base/timed_wait.hpp"

namespace cudapool {
namespace {

constexpr StreamId several_streams{~std::uint32_t{0}};

// The one stream that an idle chunk still waits for, or none.
StreamId awaited_stream(const Chunk& chunk) {
  StreamId awaited = StreamId::none;
  for (const Block& block : chunk.blocks) {
    if (block.stream == StreamId::none || block.stream == awaited) continue;
    if (awaited != StreamId::none) return several_streams;
    awaited = block.stream;
  }
  return awaited;
}

bool is_stale(const Chunk& chunk, std::int64_t stale_before_ms) {
  return chunk.unwanted || chunk.idle_since_ms <= stale_before_ms;
}

}  // namespace

bool Reclaimer::give_back(Pool& pool, PoolArena& arena, Chunk& chunk, const Route& route) noexcept {
  Budget& budget = pool.source().budget;
  const StreamId awaited = awaited_stream(chunk);
  budget.returning.fetch_add(1);
  arena.evict(chunk);
  arena.set_nodes_aside(1);
  arena.lock.unlock();

  const bool is_gone = pool.store().release(chunk, route);
  // The driver has the memory only when the stream gets there, which a full card must wait for.
  const Epoch epoch = route.stream != StreamId::none ? services_.timeline.note(route.stream) : 0;

  arena.lock.lock();
  arena.put_nodes_back(1);
  if (is_gone) {
    pool.cache().note_return();
    budget.returns.fetch_add(1);
  } else {
    arena.adopt(chunk, awaited, awaited != StreamId::none ? epoch : 0);
  }
  budget.returning.fetch_sub(1);
  return is_gone;
}

void Reclaimer::reclaim(Pool& pool, const Goal& goal) noexcept {
  survey_.before_peak_ends(pool.source());
  ArenaSet& arenas = pool.arenas();
  for (std::size_t index = 0; index < arenas.size(); ++index) {
    if (goal.may_wait == MayWait::for_streams) wait_for_streams(arenas[index]);
    arenas.poll_and_settle(arenas[index]);
    sweep(pool, arenas[index], goal);
  }
}

// Also for those with nothing pending here: they may have been given chunks for the driver.
void Reclaimer::wait_for_streams(PoolArena& arena) noexcept {
  const auto next_known = [&](StreamId after) {
    const Guard guard{arena.lock};
    return arena.next_known(after);
  };
  for (StreamId stream = next_known(StreamId::none); stream != StreamId::none;
       stream = next_known(stream)) {
    services_.timeline.wait(stream);
  }
}

void Reclaimer::sweep(Pool& pool, PoolArena& arena, const Goal& goal) noexcept {
  const bool in_stream_order = !goal.only_settled && pool.source().traits().stream_ordered;
  const Guard guard{arena.lock};
  pool.arenas().file_recent(arena);
  // A chunk that can't go moves to the back, so each is tried once.
  Arena::Chunks& idle = arena.idle_chunks();
  for (std::size_t left = idle.size(); left != 0 && !idle.empty(); --left) {
    Chunk& chunk = idle.front();
    const StreamId awaited = awaited_stream(chunk);
    const bool can_go =
        awaited == StreamId::none || (in_stream_order && awaited != several_streams);
    const bool is_spared = pool.store().bytes() < goal.keep + chunk.footprint ||
                           (goal.only_settled && chunk.band == Band::reserve);
    if (can_go && !is_spared) {
      give_back(pool, arena, chunk,
                {.stream = awaited, .may_wait = goal.may_wait != MayWait::never});
    } else {
      idle.splice(idle.end(), idle, idle.begin());
    }
  }
}

void Reclaimer::reclaim(Device& device, Budget& budget, MayWait may_wait) noexcept {
  for (Pool& pool : pools_) {
    const bool may_go = may_wait != MayWait::never || pool.source().traits().stream_ordered;
    if (&pool.source().budget == &budget && may_go) reclaim(pool, {.may_wait = may_wait});
  }
  if (may_wait != MayWait::never) {
    wait_until([&] { return budget.returning.load() == 0; }, longest_wait_for_returns);
  }
  if (&budget == &device.budget() && device.account(Kind::async).peak() != 0) {
    device.spare().drop(true);
  }
}

Status Reclaimer::retry(Device& device, Budget& budget,
                        const std::function<Status()>& call) noexcept {
  // Nothing was ever pooled, so the driver's first answer stands.
  if (!budget.has_pooled.load()) return Status::out_of_memory;
  std::uint64_t returns = budget.returns.load();
  for (int round = 0; round < most_rounds; ++round) {
    reclaim(device, budget, may_wait_in_round(round));
    const std::uint64_t before = std::exchange(returns, budget.returns.load());
    if (!is_worth_another_try(round, returns != before)) break;
    if (const Status status = call(); status != Status::out_of_memory) return status;
  }
  return Status::out_of_memory;
}

Usage Reclaimer::usage(Device& device) noexcept {
  Budget& budget = device.budget();
  bool gave_back = device.spare().is_kept();
  Bytes idle = 0;
  Bytes largest_in_reserve = 0;
  for (Pool& pool : pools_) {
    const Source& source = pool.source();
    if (&source.budget != &budget) continue;
    pool.arenas().file_all_recent();
    const bool shares_pages = source.traits().stream_ordered;
    if (shares_pages && must_return_to_count_as_free(
                            pool.cached_bytes(), survey_.live_bytes(device, source.kind) != 0)) {
      reclaim(pool, {.only_settled = true});
      gave_back = true;
    }
    pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
      idle += minus_or_zero(arena.idle_memory().in_idle_chunks,
                            shares_pages ? arena.cached_bytes() : 0);
      largest_in_reserve = std::max(largest_in_reserve, arena.largest_in_reserve());
    });
  }
  if (gave_back) device.spare().drop(false);

  const Usage card = device.observe();
  const Bytes free = std::min(card.free, minus_or_zero(budget.limit(), budget.held())) + idle;
  const Bytes total = std::min(card.total, budget.limit());
  // What is left of a reserve in use can serve an allocation, but can't be joined to the rest.
  return {std::min(total, std::max(free, round_down(largest_in_reserve, small_chunk))), total};
}

// Gives back the longest idle of the chunks that are `wanted` and wait for no other stream than the
// route's. The driver takes an async chunk far more cheaply in stream order, if there is a stream.
template <typename Wanted>
bool Reclaimer::return_oldest(Pool& pool, const Route& route, const Wanted& wanted) noexcept {
  const auto first_in = [&](PoolArena& arena) HOLDING(arena.lock) -> Chunk* {
    for (Chunk& chunk : arena.idle_chunks()) {
      if (chunk.band == Band::reserve) continue;
      if (!wanted(chunk)) return nullptr;
      const StreamId awaited = awaited_stream(chunk);
      if (awaited == StreamId::none || awaited == route.stream) return &chunk;
    }
    return nullptr;
  };

  PoolArena* oldest = nullptr;
  std::int64_t oldest_ms = 0;
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    const Chunk* chunk = first_in(arena);
    if (chunk == nullptr) return;
    const std::int64_t since_ms = chunk->unwanted ? -1 : chunk->idle_since_ms;
    if (oldest != nullptr && since_ms >= oldest_ms) return;
    oldest = &arena;
    oldest_ms = since_ms;
  });
  if (oldest == nullptr) return false;

  PoolArena& arena = *oldest;
  const Guard guard{arena.lock};
  Chunk* chunk = first_in(arena);
  return chunk == nullptr || give_back(pool, arena, *chunk, route);
}

bool Reclaimer::trim_one(Pool& pool, const Route& route) noexcept {
  const std::int64_t overdue_before_ms = pool.overdue_before_ms.load();
  const bool is_over = pool.is_over_allowance();
  const bool returned = return_oldest(pool, route, [&](const Chunk& chunk) {
    return is_over || is_stale(chunk, overdue_before_ms);
  });
  if (!returned && overdue_before_ms >= 0) pool.overdue_before_ms.store(-1);
  return returned;
}

// The allowance is shared, so what other pools have left idle goes before what was just in use.
// A chunk of a context that this free has not waited for is left to the next tick.
void Reclaimer::trim_others(Pool& pool) noexcept {
  const Source& own = pool.source();
  const auto not_just_used = [now_ms = services_.now_ms()](const Chunk& chunk) {
    return chunk.idle_since_ms < now_ms;
  };
  for (Pool& other : pools_) {
    if (!pool.is_over_shared_allowance()) return;
    const Source& theirs = other.source();
    if (&other == &pool || &theirs.budget != &own.budget || other.cached_bytes() == 0) continue;
    other.crowds_another.store(true);
    if (!theirs.traits().stream_ordered && theirs.context.load() != own.context.load()) continue;
    const Route route{.may_wait = !own.traits().stream_ordered};
    while (pool.is_over_shared_allowance() && return_oldest(other, route, not_just_used)) continue;
  }
}

[[gnu::noinline]] void Reclaimer::trim(Pool& pool, StreamId stream) noexcept {
  trim_others(pool);
  const Route route{stream, true, !pool.source().traits().stream_ordered};
  while (trim_one(pool, route)) continue;
}

bool Reclaimer::has_stale_chunk(Pool& pool, std::int64_t stale_before_ms) noexcept {
  bool any = false;
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    const Arena::Chunks& idle = arena.idle_chunks();
    const auto oldest = std::find_if(
        idle.begin(), idle.end(), [](const Chunk& chunk) { return chunk.band != Band::reserve; });
    any = any || (oldest != idle.end() && is_stale(*oldest, stale_before_ms));
  });
  return any;
}

void Reclaimer::decay(Pool& pool, std::int64_t stale_before_ms,
                      std::int64_t last_tick_ms) noexcept {
  const Source& source = pool.source();
  const KindTraits& traits = source.traits();
  Timeline& timeline = services_.timeline;
  ArenaSet& arenas = pool.arenas();
  if (traits.stream_ordered) source.device.spare().decay(stale_before_ms);
  if (pool.crowds_another.exchange(false)) {
    stale_before_ms = std::max(stale_before_ms, last_tick_ms - 1);
  }
  // Filing changes which block the next call gets, so with no decay the clock seldom does it.
  constexpr std::int64_t ms_per_second = 1000;
  if (services_.options.decay || last_tick_ms / ms_per_second != services_.second())
    arenas.file_all_recent();
  if (pool.cached_bytes() == 0) return;
  // Another process may have taken the headroom since the pool last grew.
  if (traits.on_card()) source.device.observe_in_tick();
  if (!pool.is_over_allowance() && !has_stale_chunk(pool, stale_before_ms)) return;

  survey_.before_peak_ends(source);
  for (std::size_t index = 0; index < arenas.size(); ++index) {
    arenas.for_each_pending(arenas[index], [&](StreamId stream) {
      timeline.poll(stream);
      timeline.poll_context_of(stream);
      arenas.settle(arenas[index], stream);
      return true;
    });
  }
  pool.overdue_before_ms.store(stale_before_ms);
  const Bytes before = pool.store().bytes();
  // What can't go without a stall stays until the program has paused, or until its next free.
  const auto may_go = [&] {
    return !traits.release_stalls || timeline.dormant(source.context.load());
  };
  while (may_go() && trim_one(pool, {})) continue;
  if (traits.stream_ordered && pool.store().bytes() < before)
    source.device.card().trim_spare(false);
}

}  // namespace cudapool
