#include "allocator/pool/pool.hpp"

namespace cudapool {

Pool::Pool(Source& source, Backing& backing, Services& services, const Pools& all)
    : source_{source},
      budget_{source.budget},
      account_{source.account},
      services_{services},
      all_{all},
      alignment_{services.options.alignment},
      granule_{std::max(alignment_, source.traits().granule)},
      pins_{source.traits().stream_ordered ? std::make_unique<PagePins>() : nullptr},
      store_{source, backing, services},
      arenas_{*this, source, services, pins_.get()} {}

Address Pool::take(PoolArena& arena, const Request& request, Placement placement) noexcept {
  // Programs often ask for just what they last freed, so that block is still as it was.
  const Block* recent = arena.recent();
  if (recent != nullptr && (recent->stream == request.stream || recent->stream == StreamId::none) &&
      (recent->record.requested == request.bytes || recent->size == shape_of(request.bytes).size)) {
    return hand_out(arena, arena.revive_recent(), request.bytes);
  }
  return search(arena, request, placement);
}

[[gnu::noinline, gnu::flatten]] Address Pool::search(PoolArena& arena, const Request& request,
                                                     Placement placement) noexcept {
  arenas_.file_recent(arena);
  if (!arena.prepare_nodes()) return {};
  Block* free = find_fit(arena, shape_of(request.bytes), request.stream, placement);
  return free != nullptr ? place(arena, *free, request.bytes, placement) : Address{};
}

Block* Pool::find_fit(PoolArena& arena, const Shape& shape, StreamId stream, Placement placement) {
  const auto any = [](const Block&) { return true; };
  if (reserve_bytes() != 0) {
    if (Block* fit = arena.best_fit(shape, Band::reserve, stream, any); fit != nullptr) return fit;
  }
  if (placement == Placement::anywhere) {
    Block* fit = arena.best_fit(shape, shape.band, stream, any);
    return fit != nullptr ? fit : arena.best_fit(shape, Band::large, stream, any);
  }
  if (shape.band == Band::small) return fit_in_band(arena, shape, stream, any);
  return fit_in_band(arena, shape, stream, [&](const Block& free) {
    const Chunk& chunk = *free.chunk;
    return !chunk.unwanted && may_place(shape.size, {chunk.size(), chunk.strandable},
                                        {budget_.capacity(), budget_.strandable_bytes()});
  });
}

template <typename Admit>
Block* Pool::fit_in_band(PoolArena& arena, Shape shape, StreamId stream, const Admit& admit) {
  Block* best = arena.best_fit(shape, shape.band, stream, admit);
  if (best == nullptr || !pins_) return best;
  const auto mostly_idle = [this] { return store_.bytes() > 2 * account_.live(); };
  const auto search_near = [&](Bytes largest_hole, const auto& spares_pages) LOCKS_UNCHECKED {
    shape.largest_hole = largest_hole;
    return arena.best_fit(shape, shape.band, stream,
                          [&](const Block& free) { return spares_pages(free) && admit(free); });
  };
  return fit_sparing_pages(*pins_, *best, budget_.capacity(), mostly_idle, search_near);
}

Address Pool::place(PoolArena& arena, Block& free, Bytes bytes, Placement placement) {
  Chunk& chunk = *free.chunk;
  Shape shape = shape_of(bytes);
  if (chunk.band == Band::large) {
    const Bytes added = ChunkUse{chunk.size(), chunk.strandable}.strandable_added_by(shape.size);
    const Bytes most =
        placement == Placement::careful ? most_strandable(budget_.capacity()) : Budget::unlimited;
    if (added != 0 && !budget_.add_strandable(added, most)) return {};
    chunk.strandable += added;
    if (takes_whole_hole(shape.size, free.size) && padding(free, shape) == 0)
      shape.size = free.size;
  }
  if (pins_ && chunk.blocks_in_use == 0) pins_->pin(chunk);
  return hand_out(arena, arena.carve(free, shape), bytes);
}

Address Pool::hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept {
  Tally& tally = arena.tally;
  tally.page_hits += bytes > largest_small_block || block.chunk->blocks_in_use == 1 ? 1 : 0;
  account_.post(tally, static_cast<std::int64_t>(bytes), arenas_.size() > 1);
  block.record = {.requested = bytes,
                  .serial = arena.serial_base + ++tally.allocations,
                  .second = services_.second()};
  return block.address();
}

bool Pool::put(PoolArena& arena, Block& block, StreamId stream, Epoch epoch) noexcept {
  const Chunk& chunk = *block.chunk;
  ++arena.tally.frees;
  account_.post(arena.tally, -static_cast<std::int64_t>(block.record.requested),
                arenas_.size() > 1);
  arenas_.file_recent(arena);
  arena.keep_recent(block, stream, epoch, services_.now_ms());
  // The block stays recent only if nothing would be given back because of it.
  const bool overdue = overdue_before_ms.load(std::memory_order_relaxed) >= 0;
  if (!overdue && !block.exported &&
      (chunk.blocks_in_use > 1 || (!chunk.unwanted && !may_be_over_allowance()))) {
    return false;
  }
  arenas_.file_recent(arena);
  return overdue || (chunk.blocks_in_use == 0 && (chunk.unwanted || is_over_allowance()));
}

Grant Pool::add_chunk(PoolArena& arena, Bytes size, Band band, const Request& request) noexcept {
  {
    // Host memory comes first, so that a chunk never has to go straight back for want of it.
    const Guard guard{arena.lock};
    if (!arena.prepare_nodes() || !arena.prepare_stream(request.stream)) return {};
    arena.set_nodes_aside(Arena::nodes_per_call);
  }
  Chunk* chunk = nullptr;
  const Status status = store_.acquire(size, band, request.stream, chunk);
  if (chunk != nullptr && pins_) pins_->add(*chunk);
  if (chunk != nullptr && band != Band::reserve) learn_from_growth(*chunk);

  const Guard guard{arena.lock};
  arena.put_nodes_back(Arena::nodes_per_call);
  if (chunk == nullptr) return {status, {}};
  const Epoch epoch =
      request.stream != StreamId::none ? services_.timeline.note(request.stream) : 0;
  Block& whole = arena.adopt(*chunk, request.stream, epoch);
  if (request.bytes == 0) return {Status::ok, chunk->base()};
  return {Status::ok, place(arena, whole, request.bytes, Placement::anywhere)};
}

void Pool::learn_from_growth(Chunk& chunk) noexcept {
  const Bytes held = bytes_outside_reserve();
  const bool regrown = cache_.note_growth(minus_or_zero(held, cached_bytes()), held);
  if (source_.traits().on_card()) source_.device.observe();
  if (!budget_.cache_is_automatic()) return;
  chunk.unwanted = cache_.goes_straight_back(chunk.size(), budget_.total());
  if (regrown && cache_.count_regrowth()) {
    std::uint64_t allocations = 0;
    arenas_.for_each([&](PoolArena& arena)
                         HOLDING(arena.lock) { allocations += arena.tally.allocations; });
    cache_.learn_from_regrowth(chunk.size(), allocations, budget_.capacity());
  }
  if (pins_ && cache_.has_returned()) source_.device.spare().keep(budget_, services_.now_ms());
}

void Pool::unlearn(std::chrono::milliseconds now) noexcept {
  if (!cache_.unlearn(now, bytes_outside_reserve(), account_.peak())) return;
  // A miss sets it again while polls are still too many.
  arenas_.for_each([](PoolArena& arena) HOLDING(arena.lock) { arena.keep_streams_apart(false); });
}

void Pool::drop() noexcept {
  arenas_.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    arenas_.file_recent(arena);
    for (Arena::Chunks* chunks : {&arena.busy_chunks(), &arena.idle_chunks()}) {
      while (!chunks->empty()) {
        Chunk& chunk = chunks->front();
        for (const Block& block : chunk.blocks) {
          const bool in_use = block.state == State::live || block.state == State::claimed;
          if (in_use) account_.dropped(block.record.requested);
        }
        budget_.remove_strandable(chunk.strandable);
        arena.evict(chunk);
        store_.drop(chunk);
      }
    }
  });
}

Bytes Pool::worth_keeping() const noexcept {
  return reserve_bytes() + cache_.worth_keeping(account_.peak());
}

bool Pool::is_over_own_size() const noexcept {
  return budget_.cache_is_automatic() && store_.bytes() > worth_keeping();
}

// For the hot path. Each bound is tighter than the last, and reads what other threads write more
// often.
bool Pool::may_be_over_allowance() const noexcept {
  if (is_over_own_size()) return true;
  const Bytes allowance = budget_.cache_allowance();
  return minus_or_zero(budget_.held(), reserve_bytes()) > allowance &&
         minus_or_zero(budget_.held(), account_.live()) > allowance;
}

[[gnu::noinline]] bool Pool::is_over_allowance() const noexcept {
  return may_be_over_allowance() && (is_over_own_size() || is_over_shared_allowance());
}

bool Pool::is_over_shared_allowance() const noexcept {
  Bytes cached = 0;
  for (const Pool& pool : all_) {
    if (&pool.budget_ == &budget_) cached += pool.cached_bytes();
  }
  return cached > budget_.cache_allowance();
}

bool Pool::invariant() {
  bool sound = true;
  arenas_.for_each([&](PoolArena& arena)
                       HOLDING(arena.lock) { sound = sound && arena.invariant(); });
  return sound;
}

}  // namespace cudapool
