#include "allocator/pool/page_return.hpp"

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

// Unlocks the arena for as long as the driver takes.
bool unmap(Pool& pool, PoolArena& arena, Block& block, Span span) HOLDING(arena.lock) {
  Budget& budget = pool.source().budget;
  const State state = block.state;
  budget.returning.fetch_add(1);
  Block& changing = arena.take_out(block, span);
  arena.lock.unlock();
  const bool is_gone = pool.pages().unmap(changing, state == State::vacated);
  arena.lock.lock();
  if (is_gone) {
    changing.chunk->pages->unmap(span);
    budget.returns.fetch_add(1);
  }
  arena.put_in(changing, is_gone ? State::gap : state);
  budget.returning.fetch_sub(1);
  return is_gone;
}

Bytes return_from(Pool& pool, PoolArena& arena, WantedPages wanted) HOLDING(arena.lock) {
  const Bytes asked = wanted.bytes;
  while (wanted.bytes != 0 && arena.prepare_nodes()) {
    Span span;
    Block* hole = arena.unmappable_holes().find(
        [&](Block& free) { return !(span = wanted_in(free, wanted)).empty(); });
    if (hole == nullptr || !unmap(pool, arena, *hole, span)) break;
    pool.cache().note_return(span.size());
    if (span.size() > wanted.bytes) return asked - wanted.bytes + span.size();
    wanted.bytes -= span.size();
  }
  return asked - wanted.bytes;
}

}  // namespace

Bytes return_pages(Pool& pool, const WantedPages& wanted) noexcept {
  ArenaSet& arenas = pool.arenas();
  for (std::size_t index = 0; index < arenas.size(); ++index) arenas.settle_all(arenas[index]);
  // The driver has a handle's pages back only when its last mapping has gone.
  arenas.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    while (!arena.vacated().empty() &&
           unmap(pool, arena, arena.vacated().front(), arena.vacated().front().span())) {
      continue;
    }
  });
  Bytes returned = 0;
  arenas.for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    WantedPages rest = wanted;
    rest.bytes = minus_or_zero(wanted.bytes, returned);
    returned += return_from(pool, arena, rest);
  });
  return returned;
}

bool has_pending_pages(Pool& pool, const WantedPages& wanted) noexcept {
  const auto is_wanted = [&](Block& free) { return !wanted_in(free, wanted).empty(); };
  bool any = false;
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    for (auto stream = arena.next_pending(StreamId::none); stream != StreamId::none && !any;
         stream = arena.next_pending(stream)) {
      any = arena.pending_on(stream)->holes.find_large(page_bytes, is_wanted) != nullptr;
    }
  });
  return any;
}

}  // namespace cudapool
