#include "allocator/pool/allocator.hpp"

namespace cudapool {
namespace {

Bytes pinned_cache(const Options& options, Bytes host_bytes) {
  return options.pinned_cache ? options.pinned_cache->resolve(host_bytes, host_bytes)
                              : host_bytes / 16;
}

bool is_pooled(const PooledKinds& pools, Kind kind) {
  return (kind == Kind::device && pools.device) || (kind == Kind::async && pools.async) ||
         (kind == Kind::pinned && pools.pinned);
}

bool can_free(const Block* block, const PoolArena* arena, Address address, Side side) {
  return block != nullptr && block->state == State::live && block->address() == address &&
         (arena->pool->kind() == Kind::pinned) == (side == Side::host);
}

// False if the block's context ended while its free was waiting. The arena is locked.
bool still_there(const Claim& claim) {
  return claim.chunk->arena.load(std::memory_order_relaxed) == claim.arena &&
         claim.chunk->number == claim.chunk_number;
}

}  // namespace

Allocator::Allocator(Options options, Progress& progress, Bytes host_bytes, Listener* listener)
    : options_{std::move(options)},
      listener_{listener},
      host_budget_{host_bytes, Budget::unlimited, pinned_cache(options_, host_bytes)},
      timeline_{progress} {}

Allocator::~Allocator() = default;

Device& Allocator::add_device(Card& card, int ordinal, Usage usage) {
  auto device = std::make_unique<Device>(*this, card, ordinal, usage);
  const std::lock_guard guard{mutex_};
  return *devices_.emplace_back(std::move(device));
}

std::vector<Device*> Allocator::devices() {
  const std::lock_guard guard{mutex_};
  std::vector<Device*> all;
  all.reserve(devices_.size());
  for (const auto& device : devices_) all.push_back(device.get());
  return all;
}

Pool& Allocator::add_pool(Device& device, Kind kind, Backing* memory, StreamId context) {
  const std::lock_guard guard{mutex_};
  auto& link = pools_.empty() ? first_pool_ : pools_.back()->next_;
  Backing* source = is_pooled(options_.pools, kind) ? memory : nullptr;
  Pool& pool =
      *pools_.emplace_back(std::make_unique<Pool>(device, kind, source, context, pools_.size()));
  link.store(&pool, std::memory_order_release);
  return pool;
}

[[gnu::flatten]] Claim Allocator::claim(Address address, Side side) noexcept {
  const Located at = locate(address, true);
  if (!at.in_chunk) return claim_forwarded(address);
  Claim claim;
  claim.found = Found::invalid;
  if (!can_free(at.block, at.arena, address, side)) return claim;
  at.block->state = State::claimed;
  claim.found = Found::pooled;
  claim.pool = at.arena->pool;
  claim.record = at.block->record;
  claim.exported = at.block->exported;
  claim.free_must_wait = at.block->free_must_wait;
  claim.arena = at.arena;
  claim.block = at.block;
  claim.chunk = at.block->chunk;
  claim.chunk_number = claim.chunk->number;
  return claim;
}

// The record leaves the table first, because the driver may hand the address out again at once.
[[gnu::noinline]] Claim Allocator::claim_forwarded(Address address) noexcept {
  Claim claim;
  const std::lock_guard guard{forwarded_mutex_};
  claim.forwarded = forwarded_.extract(address);
  if (claim.forwarded.empty()) return claim;
  claim.found = Found::forwarded;
  claim.pool = claim.forwarded.mapped().pool;
  claim.record = claim.forwarded.mapped().record;
  return claim;
}

[[gnu::flatten]] void Allocator::finish(Claim& claim) noexcept {
  Pool& pool = *claim.pool;
  pool.device().before_peak_ends(pool.kind());
  if (claim.found == Found::forwarded) {
    if (journal_ != nullptr) journal_->freed(claim.forwarded.key(), claim.stream);
    return pool.end_forwarded(claim.record, claim.forwarded.mapped().own_pool, true);
  }
  {
    const std::lock_guard guard{claim.arena->lock};
    if (!still_there(claim)) return;
    // Nothing waited for async memory, so what the block inherited may still be running.
    Block& block = *claim.block;
    if (journal_ != nullptr) [[unlikely]] {
      journal_->freed(block.address(), StreamId::none);
    }
    const bool passed =
        block.stream == StreamId::none || block.epoch <= timeline_.passed(block.stream);
    if (!pool.release(*claim.arena, block, passed ? StreamId::none : block.stream,
                      passed ? 0 : block.epoch)) {
      return;
    }
  }
  pool.trim(StreamId::none);
}

void Allocator::cancel(Claim& claim) noexcept {
  if (claim.found == Found::forwarded) {
    const std::lock_guard guard{forwarded_mutex_};
    forwarded_.insert(std::move(claim.forwarded));
    return;
  }
  const std::lock_guard guard{claim.arena->lock};
  if (still_there(claim)) claim.block->state = State::live;
}

[[gnu::flatten]] Freed Allocator::free_on(Address address, StreamId stream) noexcept {
  Located at = locate(address, true);
  if (!at.in_chunk) return {};
  if (!can_free(at.block, at.arena, address, Side::device)) return {Found::invalid, nullptr, {}};
  if (!at.arena->prepare_stream(stream)) return {Found::pooled, nullptr, {}};

  if (journal_ != nullptr) [[unlikely]] {
    journal_->freed(address, stream);
  }
  Pool& pool = *at.arena->pool;
  const Freed freed{Found::pooled, &pool, at.block->record};
  const bool needs_trim = pool.release(*at.arena, *at.block, stream, timeline_.note(stream));
  // One event each time the pending bytes double lets other streams have them soon, and costs a
  // loop that reuses them nothing.
  constexpr Bytes least_worth_an_event = 32_MiB;
  PendingFrees& lane = *at.arena->pending_on(stream);
  const Bytes pending = lane.bytes + (at.arena->recent() != nullptr ? freed.record.requested : 0);
  const bool much_pending = pending >= std::max(lane.next_mark, least_worth_an_event);
  if (much_pending) lane.next_mark = 2 * pending;
  at.guard.unlock();

  if (much_pending && !timeline_.capturing()) timeline_.mark(stream);
  if (needs_trim && pool.kind() == Kind::async && !timeline_.capturing()) pool.trim(stream);
  return freed;
}

bool Allocator::follow_work(Address address, StreamId stream) noexcept {
  const Located at = locate(address, false);
  if (at.block == nullptr || !at.arena->prepare_stream(stream)) return false;
  at.block->stream = stream;
  at.block->epoch = timeline_.note(stream);
  return true;
}

void Allocator::set_site(Address address, SiteId site) noexcept {
  if (inspect(address, [&](Block& block, Pool&) { block.record.site = site; }) != Found::foreign) {
    return;
  }
  const std::lock_guard guard{forwarded_mutex_};
  if (const auto found = forwarded_.find(address); found != forwarded_.end()) {
    found->second.record.site = site;
  }
}

void Allocator::for_each_live(
    const std::function<void(Address, const Record&, const Pool&)>& visit) {
  for (Pool* pool = first_pool(); pool != nullptr; pool = pool->next()) {
    pool->for_each_arena([&](PoolArena& arena) {
      for (const Chunk& chunk : arena.busy_chunks()) {
        for (const Block& block : chunk.blocks) {
          if (block.state == State::live) visit(block.address(), block.record, *pool);
        }
      }
    });
  }
  const std::lock_guard guard{forwarded_mutex_};
  for (const auto& entry : forwarded_) visit(entry.first, entry.second.record, *entry.second.pool);
}

// The driver has just handed out this range, so whatever is on record there has been freed.
void Allocator::forget_forwarded(Address begin, Bytes bytes) noexcept {
  for (;;) {
    std::unique_lock guard{forwarded_mutex_};
    const auto after = forwarded_.lower_bound(begin + bytes);
    if (after == forwarded_.begin()) return;
    const auto [address, stale] = *std::prev(after);
    if (address + stale.record.requested <= begin) return;
    forwarded_.erase(address);
    guard.unlock();
    stale.pool->device().before_peak_ends(stale.pool->kind());
    if (journal_ != nullptr) journal_->freed(address, StreamId::none);
    stale.pool->end_forwarded(stale.record, stale.own_pool, true);
    if (listener_ != nullptr) listener_->freed_unseen(*stale.pool, stale.record);
  }
}

void Allocator::drop_forwarded(Pool& pool) noexcept {
  const std::lock_guard guard{forwarded_mutex_};
  std::erase_if(forwarded_, [&](const auto& entry) {
    if (entry.second.pool != &pool) return false;
    pool.end_forwarded(entry.second.record, entry.second.own_pool, false);
    return true;
  });
}

void Allocator::tick(std::chrono::milliseconds since_start) noexcept {
  const std::int64_t last_tick_ms =
      now_ms_.exchange(since_start.count(), std::memory_order_relaxed);
  if (timeline_.capturing()) return;
  // A little early, so that the memory is back by the promised time, however the ticks fall.
  const std::int64_t stale_before_ms =
      options_.decay ? (since_start - *options_.decay * 7 / 8).count() : -1;
  for (Pool* pool = first_pool(); pool != nullptr; pool = pool->next()) {
    if (pool->pooled()) pool->decay(stale_before_ms, last_tick_ms);
  }
}

}  // namespace cudapool
