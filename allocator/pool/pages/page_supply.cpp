#include "allocator/pool/pages/page_supply.hpp"

#include "allocator/pool/pages/page_growth.hpp"

namespace cudapool {
namespace {

// The last run of handles in a free block that is wanted. Blocks are cut from the front, so the far
// end is the least used.
Span wanted_in(Block& free, const WantedPages& wanted) {
  const bool is_spared = free.address() < wanted.spared + wanted.spared_bytes &&
                         wanted.spared < free.address() + free.size;
  if (is_spared || (free.chunk->band == Band::reserve && !wanted.from_reserve)) return {};
  const PageTable& pages = *free.chunk->pages;
  const Span all = pages.handles_in(free.span());
  Span run{all.end, all.end};
  while (run.begin != all.begin && run.size() < wanted.bytes) {
    const Span handle = pages.handle_ending_at(run.begin);
    const bool can_go =
        (!wanted.no_more || run.size() + handle.size() <= wanted.bytes) &&
        (!wanted.unused_after_ms || pages.unused_after(handle, *wanted.unused_after_ms));
    if (!can_go && !run.empty()) break;
    run = {handle.begin, can_go ? run.end : handle.begin};
  }
  return run;
}

}  // namespace

Grant PageSupply::grow(const Request& request, PoolArena& home, bool is_full) noexcept {
  PageGrowth growth{pool_, *this, services_, request, home};
  const Grant grant = growth.grow();
  return grant.status == Status::out_of_memory && is_full ? growth.gather() : grant;
}

Address PageSupply::reserve(Bytes bytes) noexcept {
  const Request whole{bytes};
  return PageGrowth{pool_, *this, services_, whole, pool_.arenas()[0]}.reserve();
}

// Unlocks the arena for as long as the driver takes.
bool PageSupply::unmap(PoolArena& arena, Block& block, Span span) {
  Budget& budget = pool_.source().budget;
  const State state = block.state;
  budget.returning.fetch_add(1);
  Block& changing = arena.take_out(block, span);
  arena.lock.unlock();
  const bool is_gone = store_.unmap(changing, state == State::vacated);
  arena.lock.lock();
  if (is_gone) {
    changing.chunk->pages->unmap(span);
    budget.returns.fetch_add(1);
  }
  arena.put_in(changing, is_gone ? State::gap : state);
  budget.returning.fetch_sub(1);
  return is_gone;
}

Bytes PageSupply::return_from(PoolArena& arena, WantedPages wanted) {
  const Bytes asked = wanted.bytes;
  while (wanted.bytes != 0 && arena.prepare_nodes()) {
    Span span;
    Block* hole = arena.unmappable_holes().find(
        [&](Block& free) { return !(span = wanted_in(free, wanted)).empty(); });
    if (hole == nullptr || !unmap(arena, *hole, span)) break;
    pool_.cache().note_return(span.size());
    if (span.size() > wanted.bytes) return asked - wanted.bytes + span.size();
    wanted.bytes -= span.size();
  }
  return asked - wanted.bytes;
}

Bytes PageSupply::give_back(const WantedPages& wanted) noexcept {
  ArenaSet& arenas = pool_.arenas();
  for (std::size_t index = 0; index < arenas.size(); ++index) arenas.settle_all(arenas[index]);
  // The driver has a handle's pages back only when its last mapping has gone.
  arenas.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    while (!arena.vacated().empty() &&
           unmap(arena, arena.vacated().front(), arena.vacated().front().span())) {
      continue;
    }
  });
  Bytes returned = 0;
  arenas.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    WantedPages rest = wanted;
    rest.bytes = minus_or_zero(wanted.bytes, returned);
    returned += return_from(arena, rest);
  });
  return returned;
}

bool PageSupply::has_pending(const WantedPages& wanted) noexcept {
  const auto is_wanted = [&](Block& free) { return !wanted_in(free, wanted).empty(); };
  bool any = false;
  pool_.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    for (auto stream = arena.next_pending(StreamId::none); stream != StreamId::none && !any;
         stream = arena.next_pending(stream)) {
      any = arena.pending_on(stream)->holes.find_large(page_bytes, is_wanted) != nullptr;
    }
  });
  return any;
}

void PageSupply::reclaim(const ReclaimGoal& goal) noexcept {
  give_back({.bytes = minus_or_zero(pool_.stock().bytes(), goal.keep),
             .no_more = true,
             .from_reserve = !goal.spares_reserve});
}

void PageSupply::trim() noexcept { give_back({.bytes = pool_.excess()}); }

void PageSupply::trim_for(const Pool& /*crowded*/, std::int64_t latest_ms) noexcept {
  give_back({.bytes = pool_.excess(), .unused_after_ms = latest_ms});
}

void PageSupply::decay(std::int64_t stale_before_ms) noexcept {
  bool is_waiting = false;
  const auto let_go = [&](const WantedPages& wanted) {
    if (wanted.bytes == 0 || pool_.cached_bytes() == 0) return;
    pool_.source().before_peak_ends();
    if (has_pending(wanted)) pool_.arenas().poll_streams_and_contexts();
    give_back(wanted);
    is_waiting = is_waiting || has_pending(wanted);
  };
  if (stale_before_ms >= 0) {
    let_go({.bytes = pool_.above_threshold(), .no_more = true, .unused_after_ms = stale_before_ms});
  }
  let_go({.bytes = pool_.excess()});
  // A busy stream would otherwise keep old pages for good, merged with each new free.
  pool_.arenas().for_each([&](PoolArena& arena)
                              HOLDING(arena.lock) { arena.keep_ages_apart_for_decay(is_waiting); });
}

// Mapped pages outlive their context, so they become idle.
void PageSupply::drop(PoolArena& arena) noexcept {
  for (Chunk& range : arena.busy_chunks()) arena.empty_range(range);
}

}  // namespace cudapool
