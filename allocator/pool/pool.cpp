#include "allocator/pool/pool.hpp"

#include "allocator/base/invariant.hpp"
#include "allocator/heap/windows.hpp"
#include "allocator/pool/chunks/chunk_supply.hpp"
#include "allocator/pool/pages/page_supply.hpp"

namespace cudapool {
namespace {

std::unique_ptr<Supply> supply_for(Pool& pool, Services& services, Forwarder& forwarder) {
  if (pool.source().backings.pages != nullptr) return std::make_unique<PageSupply>(pool, services);
  return std::make_unique<ChunkSupply>(pool, services, forwarder);
}

}  // namespace

Pool::Pool(Source& source, Services& services, Forwarder& forwarder, const Pools& all)
    : source_{source},
      budget_{source.budget},
      account_{source.account},
      services_{services},
      all_{all},
      traits_{source.backings.pages != nullptr ? page_traits : chunk_traits},
      stays_whole_{source.traits().stays_whole},
      alignment_{services.options.alignment},
      granule_{std::max(alignment_, traits_.granule)},
      may_be_dirty_{services.options.clears() && !source.traits().stream_ordered},
      stock_{source},
      cache_{traits_.returns_holes},
      arenas_{*this, source, services},
      supply_{supply_for(*this, services, forwarder)} {}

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
  const Shape shape = shape_of(request.bytes);
  Block* free = find_fit(arena, shape, request.stream, placement);
  if (free == nullptr && traits_.joins_holes) free = join_fit(arena, shape, request.stream);
  return free != nullptr ? place(arena, *free, request.bytes, placement) : Address{};
}

// Finds a fit across free neighbours in a range that have not merged.
[[gnu::noinline]] Block* Pool::join_fit(PoolArena& arena, const Shape& shape, StreamId stream) {
  for (const Band band : {Band::reserve, shape.band}) {
    if (band == Band::reserve && reserve_bytes() == 0) continue;
    if (Block* first = find_run(arena, shape, band, stream); first != nullptr) {
      return &arena.join(*first, padding(*first, shape) + shape.size);
    }
  }
  return nullptr;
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
  if (shape.band == Band::small || traits_.returns_holes) {
    return arena.best_fit(shape, shape.band, stream, any);
  }
  if (stays_whole_) {
    return arena.best_fit(shape, shape.band, stream, [&](const Block& free) {
      return !free.chunk->unwanted && may_fill_alone(shape.size, free.size);
    });
  }
  const StrandingBudget budget{budget_.capacity(), room_beside_live(), budget_.strandable_bytes()};
  return arena.best_fit(shape, shape.band, stream, [&](const Block& free) {
    const Chunk& chunk = *free.chunk;
    return !chunk.unwanted && may_place(shape.size, {chunk.size(), chunk.strandable}, budget);
  });
}

Bytes Pool::room_beside_live() const noexcept {
  return budget_.room() + minus_or_zero(account_.reserved(), account_.live());
}

Address Pool::place(PoolArena& arena, Block& free, Bytes bytes, Placement placement) {
  Chunk& chunk = *free.chunk;
  Shape shape = shape_of(bytes);
  if (stays_whole_) {
    shape.size = free.size;
  } else if (chunk.band == Band::large && !traits_.returns_holes) {
    const Bytes added = ChunkUse{chunk.size(), chunk.strandable}.strandable_added_by(shape.size);
    const Bytes most =
        placement == Placement::careful ? most_strandable(room_beside_live()) : Budget::unlimited;
    if (added != 0 && !budget_.add_strandable(added, most)) return {};
    chunk.strandable += added;
    if (takes_whole_hole(shape.size, free.size) && padding(free, shape) == 0)
      shape.size = free.size;
  }
  return hand_out(arena, arena.carve(free, shape), bytes);
}

Address Pool::hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept {
  assert_invariant([&] { return block.size >= bytes && raw(block.address()) % alignment_ == 0; });
  Tally& tally = arena.tally;
  // Small blocks share the driver's pages, as they do a chunk or a range, which counts one more.
  const std::uint32_t alone = block.chunk->is_range() ? 2 : 1;
  if (bytes > largest_small_block ||
      (stays_whole_ ? account_.live() == 0 : block.chunk->blocks_in_use == alone)) {
    ++tally.page_hits;
    // Managed pages cost only as they are touched.
    tally.page_hit_bytes += stays_whole_ ? bytes : round_up(bytes, page_bytes);
  }
  account_.post(tally, static_cast<std::int64_t>(bytes), arenas_.size() > 1);
  block.record = {.requested = bytes,
                  .serial = arena.serial_base + ++tally.allocations,
                  .second = services_.second()};
  return block.address();
}

bool Pool::put(PoolArena& arena, Block& block, StreamId stream, Epoch epoch,
               bool is_cleared) noexcept {
  assert_invariant([&] { return block.state == State::live || block.state == State::claimed; });
  Chunk& chunk = *block.chunk;
  block.written = chunk.turns_dirty != TurnsDirty::never && !is_cleared ? block.span() : Span{};
  // The block may be handed out again as it is, with no visit to the trees.
  if (stream == StreamId::none && !block.written.empty() &&
      (chunk.turns_dirty == TurnsDirty::once_passed || above_threshold() != 0)) {
    may_be_dirty_.store(true, std::memory_order_relaxed);
    chunk.dirty.add(std::exchange(block.written, {}));
  }
  ++arena.tally.frees;
  account_.post(arena.tally, -static_cast<std::int64_t>(block.record.requested),
                arenas_.size() > 1);
  arenas_.file_recent(arena);
  arena.keep_recent(block, stream, epoch, services_.now_ms());
  // The block stays recent only if nothing would be given back because of it.
  if (traits_.returns_holes) {
    if (stream != StreamId::none || !may_be_over_allowance()) return false;
    arenas_.file_recent(arena);
    notice_large_release();
    return is_over_allowance();
  }
  const bool overdue = overdue_before_ms.load(std::memory_order_relaxed) >= 0;
  if (!overdue && !block.exported &&
      (chunk.blocks_in_use > 1 || (!chunk.unwanted && !may_be_over_allowance()))) {
    return false;
  }
  arenas_.file_recent(arena);
  notice_large_release();
  return overdue || (chunk.blocks_in_use == 0 && (chunk.unwanted || is_over_allowance()));
}

void Pool::learn_from_growth(Bytes bytes, Bytes yet_to_come) noexcept {
  const Bytes held = stock_.outside_reserve();
  const bool regrown = cache_.note_growth(bytes, minus_or_zero(held, cached_bytes()) + yet_to_come,
                                          held + yet_to_come);
  if (!budget_.cache_is_automatic() || !regrown || !cache_.count_regrowth()) return;
  std::uint64_t allocations = 0;
  arenas_.for_each([&](PoolArena& arena)
                       HOLDING(arena.lock) { allocations += arena.tally.allocations; });
  cache_.learn_from_regrowth(bytes, allocations, budget_.capacity());
}

void Pool::make_holes_dirty() noexcept {
  if (!services_.options.clears()) return;
  may_be_dirty_.store(true, std::memory_order_relaxed);
  arenas_.for_each([](PoolArena& arena) HOLDING(arena.lock) { arena.make_holes_dirty(); });
}

void Pool::unlearn(std::chrono::milliseconds now) noexcept {
  if (!cache_.unlearn(now, stock_.outside_reserve(), account_.peak())) return;
  // A miss sets it again while polls are still too many.
  arenas_.for_each([](PoolArena& arena) HOLDING(arena.lock) { arena.keep_streams_apart(false); });
}

void Pool::drop() noexcept {
  arenas_.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    arenas_.file_recent(arena);
    for (Chunk& chunk : arena.busy_chunks()) {
      for (const Block& block : chunk.blocks) {
        const bool in_use = block.state == State::live || block.state == State::claimed;
        if (in_use) account_.dropped(block.record.requested);
      }
    }
    supply_->drop(arena);
  });
}

Bytes Pool::worth_keeping() const noexcept {
  return reserve_bytes() + cache_.worth_keeping(account_.peak());
}

bool Pool::is_over_own_size() const noexcept {
  return budget_.cache_is_automatic() && stock_.bytes() > worth_keeping();
}

// For the hot path. Each bound is tighter than the last, and reads what other threads write more
// often.
bool Pool::may_be_over_allowance() const noexcept {
  if (above_threshold() == 0) return false;
  if (source_.is_spill() || is_over_own_size() || may_be_large_release()) return true;
  const Bytes allowance = budget_.cache_allowance();
  return minus_or_zero(budget_.held(), reserve_bytes()) > allowance &&
         minus_or_zero(budget_.held(), account_.live()) > allowance;
}

Bytes Pool::large_release() const noexcept {
  return cache_.large_release(source_.traits().on_host() ? 0 : budget_.total());
}

bool Pool::may_be_large_release() const noexcept {
  if (!budget_.cache_is_automatic()) return false;
  const Bytes large = large_release();
  return cache_.is_releasing() ||
         (stock_.bytes() >= large && minus_or_zero(account_.reserved(), account_.live()) >= large);
}

void Pool::notice_large_release() noexcept {
  if (budget_.cache_is_automatic() && cached_bytes() >= large_release()) {
    cache_.begin_release();
  }
}

[[gnu::noinline]] bool Pool::is_over_allowance() const noexcept {
  return may_be_over_allowance() &&
         (cache_.is_releasing() || is_over_own_size() || is_over_shared_allowance());
}

bool Pool::is_over_shared_allowance() const noexcept { return over_shared_allowance() != 0; }

Bytes Pool::over_shared_allowance() const noexcept {
  Bytes cached = 0;
  for (const Pool& pool : all_) {
    if (&pool.budget_ == &budget_) cached += std::min(pool.cached_bytes(), pool.above_threshold());
  }
  const Bytes over = minus_or_zero(cached, budget_.cache_allowance());
  // An automatic allowance grows by what goes back.
  return budget_.cache_is_automatic() ? (over + 1) / 2 : over;
}

Bytes Pool::excess() const noexcept {
  if (cache_.is_releasing()) return above_threshold();
  const Bytes own = is_over_own_size() ? minus_or_zero(stock_.bytes(), worth_keeping()) : 0;
  return std::min(std::max(own, over_shared_allowance()), above_threshold());
}

bool Pool::invariant() {
  bool sound = true;
  arenas_.for_each([&](PoolArena& arena)
                       HOLDING(arena.lock) { sound = sound && arena.invariant(); });
  return sound;
}

}  // namespace cudapool
