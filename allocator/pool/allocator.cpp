#include "allocator/pool/allocator.hpp"

#include "allocator/pool/idle_search.hpp"
#include "allocator/pool/page_growth.hpp"

namespace cudapool {
namespace {

Bytes pinned_cache(const Options& options, Bytes host_bytes) {
  return options.pinned_cache ? options.pinned_cache->resolve(host_bytes, host_bytes)
                              : automatic_pinned_cache(host_bytes);
}

bool is_for_pool(const Source& source, const Request& request) {
  return source.pool != nullptr && !request.unpooled && request.bytes != 0 &&
         request.bytes <= source.budget.total();
}

}  // namespace

Allocator::Allocator(Options options, Progress& progress, Bytes host_bytes, Observer& observer)
    : services_{std::move(options), progress, host_bytes, observer},
      host_budget_{host_bytes, Budget::unlimited, pinned_cache(services_.options, host_bytes)} {}

Device& Allocator::add_device(Card& card, int ordinal, Usage usage) {
  Device& device = devices_.add(services_, card, ordinal, usage);
  services_.observer.added(device, usage);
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
    source.pool = &pools_.add(source, services_, pools_);
  }
  if (traits.spills && !options().spill.is_zero()) add_spill(source, pages);
  return source;
}

void Allocator::add_spill(Source& source, PageBacking* pages) {
  if (!is_pool_kind(source.kind)) pages = nullptr;
  Spill& spill = spills_.add(source, pages, source_count_++);
  if (pages != nullptr) spill.source().pool = &pools_.add(spill.source(), services_, pools_);
  source.spill = &spill;
}

void Allocator::drop(Source& source) noexcept {
  survey_.before_peak_ends(source);
  services_.observer.dropping(source);
  source.context.store(StreamId::none);
  if (source.pool != nullptr) {
    if (source.pool->reserve_bytes() != 0) source.device.forget_reserve();
    source.pool->drop();
    if (source.pool->has_pages()) reclaimer_.reclaim(*source.pool, {});
  }
  forwarder_.drop(source);
  if (source.spill == nullptr) return;
  drop(source.spill->source());
  source.spill->release_all();
}

[[gnu::flatten]] Address Allocator::try_allocate(Source& source, const Request& request,
                                                 ArenaChoice& choice) noexcept {
  if (!is_for_pool(source, request)) return {};
  return source.pool->with_home(choice, [&](PoolArena& arena) HOLDING(arena.lock) {
    return source.pool->take(arena, request, Placement::careful);
  });
}

Grant Allocator::allocate(Source& source, const Request& request, ArenaChoice& choice,
                          const Direct& direct, const Direct* on_host) noexcept {
  const bool may_spill =
      source.spill != nullptr && request.bytes != 0 && (!request.unpooled || on_host != nullptr);
  // What fits stays on the card, until a spill has shown that the job doesn't fit. In a capture the
  // driver must be asked whether the call is allowed.
  const bool spares_code =
      may_spill && source.device.spilled_bytes() != 0 && !timeline().capturing();
  Grant grant = on_card(source, request, choice, direct, spares_code);
  if (grant.status == Status::out_of_memory && may_spill && !request.spills_later) {
    if (const Grant spilled = spill(source, request, on_host); spilled.address != Address{}) {
      return spilled;
    }
    if (spares_code) grant = on_card(source, request, choice, direct, false);
  }
  if (grant.status == Status::out_of_memory) source.account.failed();
  return grant;
}

// Address 0 if it can't.
Grant Allocator::spill(Source& source, const Request& request, const Direct* on_host) noexcept {
  Source& stand_in = source.spill->source();
  if (on_host != nullptr) return forwarder_.forward(stand_in, request, *on_host);
  if (!is_for_pool(stand_in, request)) return {};
  ArenaChoice first;
  const Address address = IdleSearch{*stand_in.pool, timeline(), request}.in_pool(first);
  return address != Address{} ? Grant{Status::ok, address}
                              : grow(*stand_in.pool, request, first, false);
}

Grant Allocator::on_card(Source& source, const Request& request, ArenaChoice& choice,
                         const Direct& direct, bool spares_code) noexcept {
  Grant grant{Status::out_of_memory, {}};
  const auto ask_driver = [&] {
    const bool has_room = !spares_code || request.bytes <= source.device.room_beside_code();
    grant = has_room ? forwarder_.forward(source, request, direct) : Grant{Status::out_of_memory};
    return grant.status;
  };
  // A capture may forbid the call. Only running out shows that it is allowed, and yet needs the
  // pool.
  if (timeline().capturing() && ask_driver() != Status::out_of_memory) return grant;

  bool may_find_room = request.bytes <= source.budget.total() || source.traits().migrates();
  if (is_for_pool(source, request)) {
    reserve_once(source);
    grant = {Status::ok, try_allocate(source, request, choice)};
    if (grant.address == Address{}) grant = after_miss(*source.pool, request, choice, spares_code);
    if (grant.address != Address{}) return grant;
    may_find_room = grant.status != Status::out_of_memory;
  }
  // The driver may have room for a small block where it has none for a chunk.
  may_find_room ? with_room(source, request.bytes, ask_driver) : ask_driver();
  return grant;
}

template <typename Attempt>
Status Allocator::with_room(Source& source, Bytes bytes, const Attempt& attempt) noexcept {
  const Status status = attempt();
  if (status != Status::out_of_memory) return status;
  Budget& budget = source.traits().on_host() ? source.budget : source.device.budget();
  return reclaimer_.retry(source.device, budget, std::cref(attempt), bytes);
}

bool Allocator::admit(Source& source, Bytes bytes) noexcept {
  const auto fits = [&] {
    return bytes <= source.budget.left_under_limit() ? Status::ok : Status::out_of_memory;
  };
  if (with_room(source, bytes, fits) == Status::ok) return true;
  source.account.failed();
  return false;
}

// With no address and no error, the request is better left to the driver.
Grant Allocator::after_miss(Pool& pool, const Request& request, ArenaChoice& choice,
                            bool spares_code) noexcept {
  IdleSearch search{pool, timeline(), request};
  Grant grant;
  const Bytes bytes = chunk_size_for(pool.shape_of(request.bytes));
  int round = -1;
  const auto attempt = [&] {
    const bool is_full = round >= 0 && may_wait_in_round(round) != MayWait::never;
    ++round;
    grant = {Status::ok, search.in_pool(choice)};
    if (grant.address != Address{}) return Status::ok;
    const bool has_room = !spares_code || bytes <= pool.source().device.room_beside_code();
    grant = has_room ? grow(pool, request, choice, is_full) : Grant{Status::out_of_memory};
    for (Pool& other : pools_) {
      if (grant.status != Status::out_of_memory) break;
      grant.address = search.in_reserve_of(other);
      if (grant.address != Address{}) grant.status = Status::ok;
    }
    return grant.status;
  };
  if (with_room(pool.source(), bytes, attempt) != Status::out_of_memory) return grant;
  const Address address = search.anywhere();
  return {address != Address{} ? Status::ok : Status::out_of_memory, address};
}

// `is_full` once all that could go back without a wait for streams has gone.
Grant Allocator::grow(Pool& pool, const Request& request, ArenaChoice& choice,
                      bool is_full) noexcept {
  const Shape shape = pool.shape_of(request.bytes);
  PoolArena& home = pool.with_home(choice, [](PoolArena& arena) -> PoolArena& { return arena; });
  if (pool.has_pages()) {
    PageGrowth growth{pool, services_, request, home};
    const Grant grant = growth.grow();
    return grant.status == Status::out_of_memory && is_full ? growth.gather() : grant;
  }
  const Grant grant = pool.add_chunk(home, chunk_size_for(shape), shape.band, request);
  if (grant.address != Address{}) forwarder_.forget_all_in(grant.address, chunk_size_for(shape));
  return grant;
}

void Allocator::reserve_once(Source& source) noexcept {
  const Amount& amount = options().size;
  if (!source.traits().on_card() || amount.is_zero()) return;
  source.device.reserve_once([&] {
    source.device.observe();
    Bytes bytes = amount.resolve(source.budget.total(), source.budget.room());
    if (amount.basis != Amount::Basis::bytes) bytes = round_down(bytes, small_chunk);
    if (bytes != 0 && !reserve(source, bytes)) {
      services_.observer.reserve_failed(source.device, bytes);
    }
  });
}

bool Allocator::reserve(Source& source, Bytes bytes) noexcept {
  if (!is_for_pool(source, {bytes})) return false;
  Pool& pool = *source.pool;
  PoolArena& arena = pool.arenas()[0];
  const Request whole{round_up(bytes, page_bytes)};
  const Address base = pool.has_pages()
                           ? PageGrowth{pool, services_, whole, arena}.reserve()
                           : pool.add_chunk(arena, whole.bytes, Band::reserve, {}).address;
  if (base != Address{}) forwarder_.forget_all_in(base, whole.bytes);
  return base != Address{};
}

// This is when the driver's async pool lets go, too, so its next blocks would be zero.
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
    survey_.before_peak_ends(pool.source());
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
  nested_.for_each([&](Address address, const NestedBlocks::Entry& entry) {
    visit(address, entry.record(), *entry.source);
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
  }
}

}  // namespace cudapool
