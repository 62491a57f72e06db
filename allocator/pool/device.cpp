#include <thread>

#include "allocator/ledger/pool_map.hpp"
#include "allocator/pool/allocator.hpp"

namespace cudapool {
namespace {

Bytes limit_of(const Options& options, Usage usage) {
  return options.limit ? options.limit->resolve(usage.total, usage.free) : Budget::unlimited;
}

std::optional<Bytes> cache_of(const Options& options, Usage usage) {
  if (!options.cache) return std::nullopt;
  return options.cache->resolve(std::min(usage.total, limit_of(options, usage)), usage.free);
}

// A chunk that another thread is giving back is about to make room. The wait has an end because
// that thread may be this one, called back from inside the driver's free.
void await_returns(const Budget& budget) {
  constexpr int patience_ms = 5000;
  for (int waited = 0; waited < patience_ms && budget.returning.load() != 0; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

}  // namespace

Device::Device(Allocator& allocator, Card& card, int ordinal, Usage usage)
    : allocator_{allocator},
      card_{card},
      ordinal_{ordinal},
      budget_{usage.total, limit_of(allocator.options(), usage),
              cache_of(allocator.options(), usage)} {
  budget_.observe(usage.free);
}

Pool& Device::add_pool(Kind kind, Backing* memory, StreamId context) {
  return allocator_.add_pool(*this, kind, memory, context);
}

void Device::observe() noexcept {
  if (const Usage now = card_.usage(); now.total != 0) note_free(now.free);
}

// Only once, because a trace holds one such answer for each call.
void Device::observe_in_tick() noexcept {
  const std::int64_t now_ms = allocator_.now_ms();
  if (observed_ms_.exchange(now_ms) != now_ms) observe();
}

void Device::note_free(Bytes free) noexcept {
  budget_.observe(free);
  if (allocator_.journal_ != nullptr) allocator_.journal_->observed(*this, free);
}

void Device::reserve_once(Pool& pool, StreamId stream) noexcept {
  const Amount& amount = allocator_.options().size;
  if (amount.basis == Amount::Basis::bytes && amount.bytes == 0) return;
  // Threads that come meanwhile would find the card taken, and the reserve not yet there.
  const std::lock_guard guard{reserve_mutex_};
  if (reserve_tried_.exchange(true)) return;
  observe();
  Bytes bytes = amount.resolve(budget_.total(), minus_or_zero(budget_.capacity(), budget_.held()));
  if (amount.basis != Amount::Basis::bytes) bytes = round_down(bytes, Pool::small_chunk);
  if (bytes != 0 && !pool.reserve(bytes, stream) && allocator_.listener_ != nullptr) {
    allocator_.listener_->reserve_failed(*this, bytes);
  }
}

void Device::keep_spare() noexcept {
  // A limit can't count what the driver's pool keeps.
  if (budget_.limit() != Budget::unlimited) return;
  if (spare_since_ms_.exchange(allocator_.now_ms()) < 0) card_.keep_spare(budget_.capacity() / 2);
}

void Device::drop_spare(bool all) noexcept {
  if (spare_since_ms_.exchange(-1) >= 0) card_.keep_spare(0);
  card_.trim_spare(all);
}

// The first round blocks nobody, the second waits as the driver's free does, and the later ones
// also wait for the frees that streams have not yet reached.
void Device::relieve(Budget& budget, int round) noexcept {
  const auto how = round < 2 ? Pool::Drain::in_stream_order : Pool::Drain::after_waiting;
  for (Pool* pool = allocator_.first_pool(); pool != nullptr; pool = pool->next()) {
    const bool may_wait = round != 0 || pool->kind() == Kind::async;
    if (&pool->budget() == &budget && pool->pooled() && may_wait) pool->drain(how);
  }
  if (round != 0) await_returns(budget);
  if (&budget == &budget_ && account(Kind::async).peak() != 0) drop_spare(true);
}

Status Device::retry_with_room(Budget& budget, const std::function<Status()>& call) noexcept {
  constexpr int sure_rounds = 3;
  constexpr int most_rounds = 100;
  // Nothing was ever pooled, so the driver's first answer stands.
  if (!budget.has_pooled.load()) return Status::out_of_memory;
  // Other threads keep freeing and caching meanwhile, so go on for as long as that yields memory.
  std::uint64_t returns = budget.returns.load();
  for (int round = 0; round < most_rounds; ++round) {
    relieve(budget, round);
    const std::uint64_t before = std::exchange(returns, budget.returns.load());
    if (round >= sure_rounds && returns == before) break;
    if (const Status status = call(); status != Status::out_of_memory) return status;
  }
  return Status::out_of_memory;
}

Usage Device::usage() noexcept {
  for (const Kind kind : {Kind::device, Kind::async}) {
    for_each_pool(kind, [](Pool& pool) { pool.file_recent(); });
  }
  // Async chunks share the driver's pages, so only giving them back shows what they would yield.

  bool gave_back = spare_since_ms_.load() >= 0;
  const bool none_live = live_bytes(Kind::async) == 0;
  for_each_pool(Kind::async, [&](Pool& pool) {
    if (pool.cached_bytes() == 0 || (!none_live && pool.cached_bytes() < PagePins::page_bytes))
      return;
    pool.drain(Pool::Drain::settled, 0, true);
    gave_back = true;
  });
  if (gave_back) drop_spare(false);

  Usage usage = card_.usage();
  if (usage.total == 0) return usage;
  note_free(usage.free);
  Bytes borrowed = 0;
  Bytes largest_in_reserve = 0;
  for (const Kind kind : {Kind::device, Kind::async}) {
    for_each_pool(kind, [&](Pool& pool) {
      pool.for_each_arena([&](PoolArena& arena) {
        borrowed += arena.idle_memory().in_idle_chunks;
        if (kind == Kind::async) borrowed = minus_or_zero(borrowed, arena.cached_bytes());
        largest_in_reserve = std::max(largest_in_reserve, arena.largest_in_reserve());
      });
    });
  }
  const Bytes free =
      std::min(usage.free, minus_or_zero(budget_.limit(), budget_.held())) + borrowed;
  usage.total = std::min(usage.total, budget_.limit());
  // What is left of a reserve in use can serve an allocation, but can't be joined to the rest.
  usage.free =
      std::min(usage.total, std::max(free, round_down(largest_in_reserve, Pool::small_chunk)));
  return usage;
}

Fragmentation Device::shape(Kind kind, bool with_map) {
  Fragmentation shape;
  Bytes total = 0;
  for_each_pool(kind, [&](Pool& pool) { total += pool.chunk_bytes(); });
  PoolMap map{total};
  for_each_pool(kind, [&](Pool& pool) {
    pool.for_each_arena([&](PoolArena& arena) {
      const IdleMemory idle = arena.idle_memory();
      shape.idle_bytes += idle.bytes;
      shape.stranded_bytes += idle.bytes - idle.in_idle_chunks;
      shape.holes += idle.blocks;
      shape.largest_hole_bytes = std::max(shape.largest_hole_bytes, idle.largest_block);
      if (!with_map || total == 0) return;
      for (Chunk& chunk : arena.busy_chunks()) map.add(chunk);
      for (Chunk& chunk : arena.idle_chunks()) map.add(chunk);
    });
  });
  if (with_map) shape.map = map.draw();
  return shape;
}

[[gnu::noinline]] void Device::record_peak(Kind kind) noexcept try {
  if (!account(kind).take_unrecorded_peak()) return;
  const bool notable = account(kind).map_is_due();
  account(kind).record_peak(shape(kind, notable));
  if (notable && allocator_.listener_ != nullptr) allocator_.listener_->peak(*this, kind);
} catch (const std::bad_alloc&) {
  account(kind).record_peak(shape(kind, false));
}

Tally Device::tally(Kind kind) noexcept {
  Tally sum;
  for_each_pool(kind, [&](Pool& pool) {
    pool.for_each_arena([&](const PoolArena& arena) {
      sum.allocations += arena.tally.allocations;
      sum.frees += arena.tally.frees;
      sum.page_hits += arena.tally.page_hits;
      sum.unposted += arena.tally.unposted;
    });
  });
  return sum;
}

Bytes Device::live_bytes(Kind kind) noexcept {
  return std::max<std::int64_t>(tally(kind).unposted + account(kind).posted(), 0);
}

Figures Device::figures(Kind kind) {
  before_peak_ends(kind);
  Figures figures = account(kind).figures(tally(kind));
  figures.kind = kind;
  figures.at_exit = shape(kind, true);
  return figures;
}

}  // namespace cudapool
