#include "allocator/pool/allocator.hpp"

#include "allocator/base/invariant.hpp"

namespace cudapool {
namespace {

Bytes pinned_cache(const Options& options, Bytes host_bytes) {
  return options.pinned_cache ? options.pinned_cache->resolve(host_bytes, host_bytes)
                              : automatic_pinned_cache(host_bytes);
}

}  // namespace

Allocator::Allocator(Options options, Progress& progress, Bytes host_bytes)
    : services_{std::move(options), progress, host_bytes},
      host_budget_{host_bytes, Budget::unlimited, pinned_cache(services_.options, host_bytes)} {}

void Allocator::observe_with(Observer& observer) {
  services_.observer = &observer;
  timeline().observe_with(observer);
}

Device& Allocator::add_device(Card& card, int ordinal, Usage usage) {
  Device& device = devices_.add(services_, card, ordinal, usage);
  services_.observer->added(device, usage);
  return device;
}

Budget& Allocator::budget_for(Device& device, Kind kind) {
  const KindTraits& traits = traits_of(kind);
  if (traits.on_host()) return host_budget_;
  const bool roams = traits.migrates() && traits.is_pooled(options().pools);
  return roams ? device.managed_budget() : device.budget();
}

Source& Allocator::add_source(Device& device, Kind kind, Backings backings, StreamId context) {
  const KindTraits& traits = traits_of(kind);
  PageBacking* const pages = backings.pages;
  if (traits.stream_ordered) {
    backings.chunks = nullptr;
  } else if (!traits.context_private || options().backing != BackingChoice::pages) {
    backings.pages = nullptr;
  }
  Budget& budget = budget_for(device, kind);
  Source& source =
      sources_.add(device, kind, source_count_++, device.account(kind), budget, context, backings);
  if ((backings.chunks != nullptr || backings.pages != nullptr) &&
      traits.is_pooled(options().pools)) {
    source.pool = &pools_.add(source, services_, forwarder_, pools_);
  }
  if (traits.spills && !options().spill.is_zero()) add_spill(source, pages);
  return source;
}

void Allocator::add_spill(Source& source, PageBacking* pages) {
  if (!is_pool_kind(source.kind)) pages = nullptr;
  Spill& spill = spills_.add(source, pages, source_count_++);
  if (pages != nullptr)
    spill.source().pool = &pools_.add(spill.source(), services_, forwarder_, pools_);
  source.spill = &spill;
}

void Allocator::drop(Source& source) noexcept {
  source.before_peak_ends();
  services_.watcher->dropping(source);
  services_.observer->dropping(source);
  source.context.store(StreamId::none);
  if (source.pool != nullptr) {
    if (source.pool->reserve_bytes() != 0) source.device.forget_reserve();
    source.pool->drop();
    reclaimer_.reclaim(*source.pool, {});
  }
  forwarder_.drop(source);
  if (source.spill == nullptr) return;
  drop(source.spill->source());
  source.spill->release_all();
}

[[gnu::flatten]] Address Allocator::try_allocate(Source& source, const Request& request,
                                                 ArenaChoice& choice) noexcept {
  if (!source.pools(request)) return {};
  return source.pool->with_home(choice, [&](PoolArena& arena) HOLDING(arena.lock) {
    return source.pool->take(arena, request, Placement::careful);
  });
}

bool Allocator::reserve(Source& source, Bytes bytes) noexcept {
  if (!source.pools({bytes})) return false;
  const Bytes whole = round_up(bytes, page_bytes);
  const Address base = source.pool->supply().reserve(whole);
  if (base != Address{}) forwarder_.forget_all_in(base, whole);
  return base != Address{};
}

// At a wait the driver's own async pool releases its idle pages, so its next blocks would be zero.
void Allocator::synchronized(StreamId stream, Epoch closed) noexcept {
  if (stream != StreamId::none) timeline().finished(stream, closed);
  for (Pool& pool : pools_) {
    if (!pool.source().traits().stream_ordered) continue;
    pool.source().account.program_waited(stream, pool.threshold.load(std::memory_order_relaxed));
    ArenaSet& arenas = pool.arenas();
    if (options().clears() && pool.above_threshold() != 0) {
      // The wait may have covered other streams, through events or the legacy stream.
      for (std::size_t index = 0; index < arenas.size(); ++index) {
        arenas.poll_and_settle(arenas[index]);
      }
      pool.make_holes_dirty();
    }
    if (!pool.may_be_over_allowance()) continue;
    pool.source().before_peak_ends();
    for (std::size_t index = 0; index < arenas.size(); ++index) arenas.settle_all(arenas[index]);
    pool.notice_large_release();
    if (pool.is_over_allowance()) reclaimer_.trim(pool);
  }
}

void Allocator::for_each_live(
    const std::function<void(Address, const Record&, const Source&)>& visit) {
  for (Pool& pool : pools_) {
    pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
      for (const Chunk& chunk : arena.busy_chunks()) {
        for (const Block& block : chunk.blocks) {
          if (block.state == State::live) visit(block.address(), block.record, pool.source());
        }
      }
    });
  }
  forwarder_.holdings().for_each([&](Address address, const Holdings::Entry& entry) {
    visit(address, entry.record, *entry.source);
  });
}

void Allocator::tick(std::chrono::milliseconds since_start) noexcept {
  const std::int64_t last_tick_ms =
      services_.clock_ms.exchange(since_start.count(), std::memory_order_relaxed);
  if (timeline().capturing()) return;
  const auto& decay = options().decay;
  const std::int64_t stale_before_ms =
      decay ? (since_start - idle_time_before_return(*decay)).count() : -1;
  for (Pool& pool : pools_) {
    pool.unlearn(since_start);
    reclaimer_.decay(pool, stale_before_ms, last_tick_ms);
    assert_invariant([&] { return pool.invariant(); });
  }
}

}  // namespace cudapool
