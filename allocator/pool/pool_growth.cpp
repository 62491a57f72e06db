// A miss that nothing idle can serve: a new chunk, and at last the driver.
#include "allocator/pool/allocator.hpp"

namespace cudapool {
namespace {

template <typename Call>
Grant timed(Card& card, Account& account, bool sets_price, const Call& call) {
  const auto start = card.now();
  const Grant grant = call();
  const std::int64_t nanoseconds = (card.now() - start).count();
  account.add_driver_time(nanoseconds);
  if (sets_price && grant.status == Status::ok) account.priced_chunk(nanoseconds);
  return grant;
}

}  // namespace

Address Pool::take_anywhere(const Request& request) noexcept {
  Address address{};
  for_each_arena([&](PoolArena& arena) {
    if (address == Address{}) address = take(arena, request, Placement::anywhere);
  });
  return address;
}

void Pool::note_answer(Status status) noexcept {
  Journal* journal = allocator_.journal_;
  if (journal == nullptr) return;
  if (status == Status::out_of_memory) journal->refused(*this);
  if (status == Status::ok && kind_ != Kind::pinned) journal->granted(*this);
}

// `chunk` stays null with Status::ok if the host is out of memory.
Status Pool::acquire(Bytes size, Band band, StreamId stream, Chunk*& chunk) noexcept {
  const NativeStream native =
      stream != StreamId::none ? allocator_.timeline_.native(stream) : NativeStream{};
  const NativeStream* order = stream != StreamId::none ? &native : nullptr;
  const bool padded = pad_chunks_.load(std::memory_order_relaxed);
  const Bytes footprint = padded ? size + alignment_ : size;
  if (!budget_.charge(footprint)) return Status::out_of_memory;
  // The driver's async pool caches too, so its growth says nothing of what a hit saves.
  const Grant grant = timed(device_.card(), account_, kind_ != Kind::async,
                            [&] { return memory_->acquire(footprint, order); });
  note_answer(grant.status);
  if (grant.status != Status::ok) {
    budget_.refund(footprint);
    return grant.status;
  }

  const Address begin{round_up(raw(grant.address), alignment_)};
  const bool fits = padded || begin == grant.address;
  chunk = fits ? allocator_.chunks_.add(begin, size) : nullptr;
  if (chunk == nullptr) {
    memory_->release(grant.address, order, true);
    budget_.refund(footprint);
    if (fits) return Status::ok;
    pad_chunks_.store(true, std::memory_order_relaxed);
    return acquire(size, band, stream, chunk);
  }
  allocator_.forget_forwarded(grant.address, footprint);
  budget_.has_pooled.store(true);
  chunk->origin = grant.address;
  chunk->footprint = footprint;
  chunk->band = band;
  chunk->unwanted = false;
  if (pins_) pins_->add(*chunk);
  chunk->idle_since_ms = allocator_.now_ms();
  account_.acquired(footprint);
  chunk_bytes_.fetch_add(footprint, std::memory_order_relaxed);
  if (band == Band::small) small_bytes_.fetch_add(footprint, std::memory_order_relaxed);
  if (band == Band::reserve) reserve_bytes_.fetch_add(footprint, std::memory_order_relaxed);
  return Status::ok;
}

// A pool that keeps asking for what it has just given back keeps more: a little while its cache
// mostly works, and as much as it takes while the cache is of little use.
void Pool::learn_from_regrowth(Bytes size) noexcept {
  constexpr unsigned regrowths_per_step = 16;
  constexpr unsigned few_calls_per_regrowth = 3;
  if ((regrowths_.fetch_add(1) + 1) % regrowths_per_step != 0) return;
  std::uint64_t calls = 0;
  for_each_arena([&](const PoolArena& arena) { calls += arena.tally.allocations; });
  const bool thrashing =
      calls - calls_at_step_.exchange(calls) <= regrowths_per_step * few_calls_per_regrowth;
  const Bytes most = budget_.capacity() / (thrashing ? 2 : 64);
  raise_to(learnt_slack_, std::min(learnt_slack_.load() + (thrashing ? 2 * size : size), most));
}

void Pool::note_growth(Chunk& chunk) noexcept {
  const Bytes kept = cached_bytes() + reserve_bytes_.load(std::memory_order_relaxed);
  const Bytes needed = minus_or_zero(chunk_bytes(), kept);
  const bool regrown = has_returned_.load() && needed <= most_needed_.load();
  raise_to(most_needed_, needed);
  if (kind_ == Kind::pinned) return;
  device_.observe();
  if (!budget_.cache_is_automatic()) return;

  // Other processes can't ask for memory back, so a huge chunk stays only once it has been missed.
  constexpr Bytes huge_share = 8;
  if (chunk.size() > largest_small_block * 64 && chunk.size() >= budget_.total() / huge_share) {
    chunk.unwanted = returned_huge_.exchange(chunk.size()) < chunk.size() / 2;
  }
  if (regrown) learn_from_regrowth(chunk.size());
  // The driver's pool can remap pages, which serves sizes that no cached chunk may.
  if (kind_ == Kind::async && has_returned_.load(std::memory_order_relaxed)) device_.keep_spare();
}

// Takes a chunk from the driver and, unless the request is for 0 bytes, cuts its block from it.
// With no address and no error, the host is out of memory.
Grant Pool::add_chunk(PoolArena& arena, Bytes size, Band band, const Request& request) noexcept {
  std::unique_lock guard{arena.lock};
  if (!arena.prepare_nodes() || !arena.prepare_stream(request.stream)) return {};
  arena.set_nodes_aside(Arena::nodes_per_call);
  guard.unlock();

  Chunk* chunk = nullptr;
  const Status status = acquire(size, band, request.stream, chunk);
  if (chunk != nullptr && band != Band::reserve) note_growth(*chunk);
  const bool ordered = chunk != nullptr && request.stream != StreamId::none;
  const Epoch epoch = ordered ? allocator_.timeline_.note(request.stream) : 0;

  guard.lock();
  arena.put_nodes_back(Arena::nodes_per_call);
  if (chunk == nullptr) return {status, {}};
  Block& whole = arena.adopt(*chunk, request.stream, epoch);
  if (request.bytes == 0) return {Status::ok, chunk->base()};
  return {Status::ok,
          place(arena, whole, shape_of(request.bytes), request.bytes, Placement::anywhere)};
}

Grant Pool::grow(const Request& request, ArenaChoice& choice) noexcept {
  const Shape shape = shape_of(request.bytes);
  PoolArena& home = lock_home(choice);
  home.lock.unlock();
  return add_chunk(home, chunk_for(shape), shape.band, request);
}

bool Pool::reserve(Bytes bytes, StreamId stream) noexcept {
  if (!pooled() || bytes == 0 || bytes > budget_.total()) return false;
  const Bytes size = round_up(bytes, small_chunk);
  if (add_chunk(arenas_[0], size, Band::reserve, {0, stream}).address == Address{}) return false;
  if (stream != StreamId::none && !allocator_.timeline_.capturing())
    allocator_.timeline_.mark(stream);
  return true;
}

// Each busy stream needs a small chunk of its own, which one block may then pin. The driver's pool
// can pack the blocks of many streams into one page.
bool Pool::too_many_busy_streams() noexcept {
  constexpr Bytes always_allowed = 16;
  Bytes streams = 0;
  for (std::size_t index = 0; index < arenas_used(); ++index) {
    for_each_pending(arenas_[index], [&](StreamId) { return ++streams != 0; });
  }
  return streams > std::max(always_allowed, most_small_for_streams() / small_chunk);
}

// A reserve in use can't go back to the driver, so it also serves the other kind of device memory.
Address Pool::take_from_other_reserve(const Request& request) noexcept {
  if (kind_ == Kind::pinned) return {};
  Address address{};
  device_.for_each_pool(kind_ == Kind::async ? Kind::device : Kind::async, [&](Pool& other) {
    const bool reachable = kind_ == Kind::device ||
                           allocator_.timeline_.context_of(request.stream) == other.context_.load();
    if (address != Address{} || other.reserve_bytes_.load() == 0 || !reachable) return;
    PoolArena& arena = other.arenas_[0];
    other.for_each_pending(arena, [&](StreamId stream) {
      allocator_.timeline_.poll(stream);
      other.settle(arena, stream);
      return true;
    });
    const Shape shape = other.shape_of(request.bytes);
    const std::lock_guard guard{arena.lock};
    Block* free = arena.best_fit(shape, Band::reserve, request.stream, [](const Block& block) {
      return block.chunk->blocks_in_use != 0;
    });
    if (free == nullptr || !arena.prepare_nodes()) return;
    Chunk& chunk = *free->chunk;
    address = other.place(arena, *free, shape, request.bytes, Placement::anywhere);
    arena.block_at(chunk, address).free_must_wait = kind_ == Kind::device;
  });
  return address;
}

Grant Pool::allocate(const Request& request, ArenaChoice& choice, const Direct& direct) noexcept {
  if (request.bytes == 0 || request.bytes > budget_.total() || !pooled()) {
    return forward(request, direct);
  }
  if (kind_ != Kind::pinned) device_.reserve_once(*this, request.stream);
  Grant grant;
  const auto attempt = [&] {
    grant = {Status::ok, reuse(request, choice)};
    if (grant.address != Address{}) return Status::ok;
    // With no address and no error, the request goes on to the driver.
    if (kind_ == Kind::async && request.bytes <= largest_small_block && too_many_busy_streams())
      return Status::ok;
    grant = grow(request, choice);
    if (grant.status != Status::out_of_memory) return grant.status;
    grant.address = take_from_other_reserve(request);
    if (grant.address != Address{}) grant.status = Status::ok;
    return grant.status;
  };
  const Status status = device_.with_room(budget_, attempt);
  if (status == Status::out_of_memory) grant = {Status::ok, take_anywhere(request)};
  if (grant.address != Address{}) return grant;
  // The driver may have room for a small block where it has none for a chunk.
  return forward(request, direct, status != Status::out_of_memory);
}

Bytes Pool::footprint_of(Bytes bytes) const {
  constexpr Bytes driver_alignment = 512;
  const bool whole_pages = bytes > largest_small_block && kind_ != Kind::async;
  return round_up(bytes, whole_pages ? small_chunk : driver_alignment);
}

Grant Pool::forward_once(const Request& request, const Direct& direct) noexcept {
  // Managed memory may exceed the card, so the limit doesn't bind it. Nothing binds a size that
  // no driver will grant.
  const bool absurd = request.bytes > Budget::unlimited / 4;
  const Bytes footprint = absurd ? 0 : footprint_of(request.bytes);
  const Bytes charge = kind_ == Kind::managed ? 0 : footprint;
  if (!budget_.charge(charge)) return {Status::out_of_memory, {}};
  const Grant grant = timed(device_.card(), account_, false, direct);
  note_answer(grant.status);
  if (grant.status != Status::ok || grant.address == Address{}) {
    budget_.refund(charge);
    return grant;
  }

  account_.acquired(footprint);
  if (request.own_pool) account_.set_aside(static_cast<std::int64_t>(request.bytes));
  Forwarded entry{{}, this, request.own_pool};
  {
    const std::lock_guard guard{arenas_[0].lock};
    entry.record = enter(arenas_[0], request.bytes);
  }
  allocator_.forget_forwarded(grant.address, request.bytes);
  try {
    const std::lock_guard guard{allocator_.forwarded_mutex_};
    allocator_.forwarded_.emplace(grant.address, entry);
  } catch (const std::bad_alloc&) {
    // Its free will not be recognised, so it must not count as a leak.
    end_forwarded(entry.record, request.own_pool, true);
  }
  return grant;
}

Grant Pool::forward(const Request& request, const Direct& direct, bool retry) noexcept {
  Grant grant;
  const auto attempt = [&] {
    grant = forward_once(request, direct);
    return grant.status;
  };
  const bool could_fit = request.bytes <= budget_.total() || kind_ == Kind::managed;
  const Status status = retry && could_fit ? device_.with_room(budget_, attempt) : attempt();
  if (status == Status::out_of_memory) account_.failed();
  return grant;
}

[[gnu::noinline]] void Pool::end_forwarded(const Record& record, bool own_pool,
                                           bool freed) noexcept {
  if (freed) {
    const std::lock_guard guard{arenas_[0].lock};
    leave(arenas_[0], record.requested);
  } else {
    account_.dropped(record.requested);
  }
  if (own_pool) account_.set_aside(-static_cast<std::int64_t>(record.requested));
  const Bytes footprint = footprint_of(record.requested);
  account_.returned(footprint, freed);
  if (kind_ != Kind::managed) budget_.refund(footprint);
}

}  // namespace cudapool
