// Giving chunks back: routine trimming, decay, draining, and a context's end.
#include "allocator/pool/allocator.hpp"

namespace cudapool {
namespace {

constexpr StreamId any_stream{~std::uint32_t{0}};

// The one stream that an idle chunk still waits for; none if it waits for none, any_stream if
// for several.
StreamId awaited_stream(const Chunk& chunk) {
  StreamId awaited = StreamId::none;
  for (const Block& block : chunk.blocks) {
    if (block.state != State::pending || block.stream == awaited) continue;
    if (awaited != StreamId::none) return any_stream;
    awaited = block.stream;
  }
  return awaited;
}

}  // namespace

struct Pool::Departure {
  PoolArena* arena = nullptr;
  Chunk* chunk = nullptr;
  StreamId stream = StreamId::none;
  StreamId awaited = StreamId::none;
};

// What `auto` keeps: enough beyond the most that was ever in use to find a fit for changing sizes.
Bytes Pool::worth_keeping() const noexcept {
  const Bytes needed = std::max(most_needed_.load(std::memory_order_relaxed), account_.peak());
  const Bytes slack = std::max(needed * 2 / 5, 32_MiB) +
                      learnt_slack_.load(std::memory_order_relaxed) +
                      stream_slack_.load(std::memory_order_relaxed);
  return reserve_bytes_.load(std::memory_order_relaxed) + needed + slack;
}

// Each bound is tighter than the last, and reads memory that other threads write more often.
bool Pool::may_be_over_allowance() const noexcept {
  if (budget_.cache_is_automatic() && chunk_bytes() > worth_keeping()) return true;
  const Bytes allowance = budget_.cache_allowance();
  const Bytes held = minus_or_zero(budget_.held(), reserve_bytes_.load(std::memory_order_relaxed));
  return held > allowance && minus_or_zero(budget_.held(), account_.live()) > allowance;
}

[[gnu::noinline]] bool Pool::over_allowance() const noexcept {
  if (!may_be_over_allowance()) return false;
  return (budget_.cache_is_automatic() && chunk_bytes() > worth_keeping()) ||
         over_shared_allowance();
}

bool Pool::over_shared_allowance() const noexcept {
  Bytes cached = 0;
  for (const Pool* pool = allocator_.first_pool(); pool != nullptr; pool = pool->next()) {
    if (&pool->budget_ == &budget_) cached += pool->cached_bytes();
  }
  return cached > budget_.cache_allowance();
}

// The arena is locked.
Pool::Departure Pool::depart(PoolArena& arena, Chunk& chunk, StreamId stream) noexcept {
  budget_.returning.fetch_add(1);
  const StreamId awaited = awaited_stream(chunk);
  arena.evict(chunk);
  arena.set_nodes_aside(1);
  return {&arena, &chunk, stream, awaited};
}

void Pool::forget(Chunk& chunk, bool by_call) noexcept {
  chunk_bytes_.fetch_sub(chunk.footprint, std::memory_order_relaxed);
  if (chunk.band == Band::small) small_bytes_.fetch_sub(chunk.footprint);
  if (chunk.band == Band::reserve) reserve_bytes_.fetch_sub(chunk.footprint);
  account_.returned(chunk.footprint, by_call);
  budget_.refund(chunk.footprint);
  allocator_.chunks_.recycle(chunk);
}

bool Pool::give_back(const Departure& departure, bool own_stream, bool may_wait) noexcept {
  Chunk& chunk = *departure.chunk;
  Timeline& timeline = allocator_.timeline_;
  const StreamId context = context_.load();
  const auto release_on = [&](const NativeStream& native) {
    return memory_->release(chunk.origin, &native, may_wait);
  };

  allocator_.chunks_.hide(chunk);
  const auto start = device_.card().now();
  bool gone = false;
  if (departure.stream == StreamId::none) {
    gone = memory_->release(chunk.origin, nullptr, may_wait);
  } else {
    gone = own_stream ? release_on(timeline.native(departure.stream))
                      : timeline.borrow(departure.stream, release_on);
  }
  account_.add_driver_time((device_.card().now() - start).count());
  // The driver has the memory only when the stream gets there, which a full card must wait for.
  const Epoch epoch = departure.stream != StreamId::none ? timeline.note(departure.stream) : 0;

  const bool stays = !gone && context == context_.load();
  {
    PoolArena& arena = *departure.arena;
    const std::lock_guard guard{arena.lock};
    arena.put_nodes_back(1);
    if (stays) {
      arena.adopt(chunk, departure.awaited, departure.awaited != StreamId::none ? epoch : 0);
      allocator_.chunks_.show(chunk);
    }
  }
  if (!stays) {
    forget(chunk, gone);
    has_returned_.store(true, std::memory_order_relaxed);
    budget_.returns.fetch_add(1);
  }
  budget_.returning.fetch_sub(1);
  return gone;
}

// Gives back the longest idle of the chunks that are `wanted` and wait for no stream but `stream`.
template <typename Wanted>
bool Pool::return_oldest(StreamId stream, bool may_wait, const Wanted& wanted) noexcept {
  const auto first_of = [&](PoolArena& arena) -> Chunk* {
    for (Chunk& chunk : arena.idle_chunks()) {
      if (chunk.band == Band::reserve) continue;
      if (!wanted(chunk)) return nullptr;
      const StreamId awaited = awaited_stream(chunk);
      if (awaited == StreamId::none || awaited == stream) return &chunk;
    }
    return nullptr;
  };

  PoolArena* oldest = nullptr;
  std::int64_t oldest_ms = 0;
  for_each_arena([&](PoolArena& arena) {
    const Chunk* chunk = first_of(arena);
    if (chunk == nullptr) return;
    const std::int64_t since_ms = chunk->unwanted ? -1 : chunk->idle_since_ms;
    if (oldest != nullptr && since_ms >= oldest_ms) return;
    oldest = &arena;
    oldest_ms = since_ms;
  });
  if (oldest == nullptr) return false;

  std::unique_lock guard{oldest->lock};
  Chunk* chunk = first_of(*oldest);
  if (chunk == nullptr) return true;
  // The driver takes a chunk far more cheaply in stream order, if there is a stream.
  const Departure departure = depart(*oldest, *chunk, stream);
  guard.unlock();
  return give_back(departure, true, may_wait);
}

bool Pool::trim_one(StreamId stream, bool may_wait) noexcept {
  const std::int64_t overdue_before_ms = overdue_before_ms_.load();
  const bool over = over_allowance();
  const bool returned = return_oldest(stream, may_wait, [&](const Chunk& chunk) {
    return over || chunk.unwanted || chunk.idle_since_ms <= overdue_before_ms;
  });
  if (!returned && overdue_before_ms >= 0) overdue_before_ms_.store(-1);
  return returned;
}

// The allowance is shared, so what other pools have left idle goes before what was just in use.
// A chunk whose return would wait for other work is left to the next tick.
void Pool::trim_others() noexcept {
  for (Pool* other = allocator_.first_pool(); other != nullptr && over_shared_allowance();
       other = other->next()) {
    if (other == this || &other->budget_ != &budget_ || other->cached_bytes() == 0) continue;
    other->squeezed_.store(true);
    if (other->kind_ != Kind::async && other->context_.load() != context_.load()) continue;
    const std::int64_t now_ms = allocator_.now_ms();
    while (over_shared_allowance() &&
           other->return_oldest(StreamId::none, kind_ != Kind::async,
                                [&](const Chunk& chunk) { return chunk.idle_since_ms < now_ms; })) {
    }
  }
}

[[gnu::noinline]] void Pool::trim(StreamId stream) noexcept {
  trim_others();
  while (trim_one(stream, kind_ != Kind::async)) {
  }
}

void Pool::decay(std::int64_t stale_before_ms, std::int64_t last_tick_ms) noexcept {
  Timeline& timeline = allocator_.timeline_;
  if (kind_ == Kind::async) {
    const std::int64_t spare_since_ms = device_.spare_since_ms_.load();
    if (spare_since_ms >= 0 && spare_since_ms <= stale_before_ms) device_.drop_spare(false);
  }
  if (squeezed_.exchange(false)) stale_before_ms = std::max(stale_before_ms, last_tick_ms - 1);
  file_recent();
  if (cached_bytes() == 0) return;
  // Another process may have taken the headroom since the pool last grew.
  if (kind_ != Kind::pinned) device_.observe_in_tick();
  const auto due = [&](const Chunk& chunk) {
    return chunk.unwanted || chunk.idle_since_ms <= stale_before_ms;
  };
  bool any = over_allowance();
  for_each_arena([&](PoolArena& arena) {
    for (const Chunk& chunk : arena.idle_chunks()) {
      if (chunk.band == Band::reserve) continue;
      any = any || due(chunk);
      break;
    }
  });
  if (!any) return;
  device_.before_peak_ends(kind_);

  for (std::size_t index = 0; index < arenas_used(); ++index) {
    for_each_pending(arenas_[index], [&](StreamId stream) {
      timeline.poll(stream);
      timeline.poll_context_of(stream);
      settle(arenas_[index], stream);
      return true;
    });
  }
  overdue_before_ms_.store(stale_before_ms);
  const Bytes before = chunk_bytes();
  // Freeing pinned memory waits for the context, and holds up the program's launches meanwhile.
  // So it stays until the program has paused, or until its next cudaFreeHost.
  const auto may_go = [&] { return kind_ != Kind::pinned || timeline.dormant(context_.load()); };
  while (may_go() && trim_one(StreamId::none, false)) {
  }
  if (kind_ == Kind::async && chunk_bytes() < before) device_.card().trim_spare(false);
}

// Also for those with nothing pending here: they may have been given chunks for the driver.
void Pool::wait_for_streams(PoolArena& arena) noexcept {
  std::unique_lock guard{arena.lock};
  for (std::size_t index = 1; index < arena.lane_count(); ++index) {
    if (arena.pending_on(static_cast<StreamId>(index)) == nullptr) continue;
    guard.unlock();
    allocator_.timeline_.wait(static_cast<StreamId>(index));
    guard.lock();
  }
}

void Pool::drain(Drain how, Bytes keep, bool spare_reserve) noexcept {
  Timeline& timeline = allocator_.timeline_;
  device_.before_peak_ends(kind_);
  const bool in_order = how != Drain::settled && kind_ == Kind::async;
  for (std::size_t index = 0; index < arenas_used(); ++index) {
    PoolArena& arena = arenas_[index];
    if (how == Drain::after_waiting) wait_for_streams(arena);
    for_each_pending(arena, [&](StreamId stream) {
      timeline.poll(stream);
      settle(arena, stream);
      return true;
    });

    // A chunk that can't go moves to the back, so each is tried once.
    std::unique_lock guard{arena.lock};
    file_recent(arena);
    Arena::Chunks& idle = arena.idle_chunks();
    for (std::size_t left = idle.size(); left != 0 && !idle.empty(); --left) {
      Chunk& chunk = idle.front();
      const StreamId awaited = awaited_stream(chunk);
      const bool can_go = awaited == StreamId::none || (in_order && awaited != any_stream);
      if (!can_go || chunk_bytes() < keep + chunk.footprint ||
          (spare_reserve && chunk.band == Band::reserve)) {
        idle.splice(idle.end(), idle, idle.begin());
        continue;
      }
      const Departure departure = depart(arena, chunk, awaited);
      guard.unlock();
      give_back(departure, false, true);
      guard.lock();
    }
  }
}

void Pool::drop() noexcept {
  if (allocator_.journal_ != nullptr) allocator_.journal_->dropped(*this);
  device_.before_peak_ends(kind_);
  context_.store(StreamId::none);
  if (reserve_bytes_.load() != 0) device_.reserve_tried_.store(false);
  for_each_arena([&](PoolArena& arena) {
    file_recent(arena);
    for (Arena::Chunks* chunks : {&arena.busy_chunks(), &arena.idle_chunks()}) {
      while (!chunks->empty()) {
        Chunk& chunk = chunks->front();
        for (const Block& block : chunk.blocks) {
          const bool in_use = block.state == State::live || block.state == State::claimed;
          if (in_use) account_.dropped(block.record.requested);
        }
        budget_.unexpose(chunk.strandable);
        arena.evict(chunk);
        allocator_.chunks_.hide(chunk);
        forget(chunk, false);
      }
    }
  });
  allocator_.drop_forwarded(*this);
}

}  // namespace cudapool
