// The Allocator's calls on one block that it has handed out: clearing it, asking about it, freeing
// it.
#include "allocator/pool/allocator.hpp"

namespace cudapool {
namespace {

bool is_live_at(const Block& block, Address address) {
  return block.state == State::live && block.address() == address;
}

// False if the block's context ended while its free was waiting.
bool is_still_there(const Claim& claim) HOLDING(claim.arena->lock) {
  return claim.block->state == State::claimed && claim.block->record.serial == claim.record.serial;
}

// Nothing waits for async memory, so the work that a block inherited may still be running.
Point last_user(const Block& block, Timeline& timeline) {
  const bool passed =
      block.stream == StreamId::none || block.epoch <= timeline.passed(block.stream);
  return passed ? Point{} : Point{block.stream, block.epoch};
}

}  // namespace

[[gnu::flatten]] std::optional<Dirty> Allocator::first_dirty(Address address) noexcept {
  std::optional<Dirty> dirty = Dirty{};
  inspect(address, [&](const Block& block, const Source&) {
    const Chunk& chunk = *block.chunk;
    const Span own = block.span();
    const Span pages{round_down(own.begin, page_bytes), round_up(own.end, page_bytes)};
    const Span span = chunk.dirty.first_in(own).within(pages);
    dirty = {chunk.base() + span.begin, span.size()};
    if (chunk.dirty.is_lost()) dirty.reset();
  });
  return dirty;
}

void Allocator::note_cleared(Address address, Dirty cleared) noexcept {
  inspect(address, [&](const Block& block, const Source&) {
    const Bytes offset = cleared.begin - block.chunk->base();
    block.chunk->dirty.remove({offset, offset + cleared.bytes});
  });
}

void Allocator::withdraw(Address address) noexcept {
  with_block(address, false, [&](PoolArena& arena, Block& block) HOLDING(arena.lock) {
    const Point user = last_user(block, timeline());
    ++arena.tally.withdrawn;
    arena.pool->put(arena, block, user.stream, user.epoch);
    return Found::pooled;
  });
}

[[gnu::flatten]] Claim Allocator::claim(Address address, Side side) noexcept {
  Claim claim;
  claim.address = address;
  claim.found = with_block(address, true, [&](PoolArena& arena, Block& block) {
    Source& source = arena.pool->source();
    if (!is_live_at(block, address) || source.traits().on_host() != (side == Side::host)) {
      return Found::invalid;
    }
    block.state = State::claimed;
    claim.source = &source;
    claim.record = block.record;
    claim.exported = block.exported;
    claim.marks = block.marks;
    claim.size = block.size;
    claim.arena = &arena;
    claim.block = &block;
    return Found::pooled;
  });
  if (claim.found == Found::foreign) claim_forwarded(address, claim);
  return claim;
}

// The entry leaves the table first, because the driver may hand the address out again at once.
[[gnu::noinline]] void Allocator::claim_forwarded(Address address, Claim& claim) noexcept {
  claim.forwarded = forwarder_.holdings().take(address);
  if (claim.forwarded.empty()) return;
  claim.found = Found::forwarded;
  claim.source = claim.forwarded.mapped().source;
  claim.record = claim.forwarded.mapped().record;
}

[[gnu::flatten]] void Allocator::finish(Claim& claim) noexcept {
  if (claim.found == Found::forwarded) return forwarder_.freed(claim.forwarded, claim.stream);
  claim.source->before_peak_ends();
  Pool& pool = *claim.source->pool;
  // A program empties its own cache to make room for another process, so these blocks go straight
  // back to the driver.
  if (claim.makes_room && claim.source->budget.cache_is_automatic()) pool.cache().begin_release();
  {
    const Guard guard{claim.arena->lock};
    if (!is_still_there(claim)) return;
    Block& block = *claim.block;
    if (services_.observer->hears_of_frees) [[unlikely]] {
      services_.observer->freeing(block.address(), StreamId::none);
    }
    const Point user = last_user(block, timeline());
    if (!pool.put(*claim.arena, block, user.stream, user.epoch, claim.is_cleared)) return;
  }
  reclaimer_.trim(pool);
}

void Allocator::cancel(Claim& claim) noexcept {
  if (claim.found == Found::forwarded) {
    return forwarder_.holdings().put_back(std::move(claim.forwarded));
  }
  const Guard guard{claim.arena->lock};
  if (is_still_there(claim)) claim.block->state = State::live;
}

void Allocator::discard(const Claim& claim) noexcept {
  const Guard guard{claim.arena->lock};
  if (is_still_there(claim)) claim.block->chunk->unwanted = true;
}

[[gnu::flatten]] Freed Allocator::free_on(Address address, StreamId stream) noexcept {
  Freed freed;
  bool needs_event = false;
  freed.found = with_block(address, true, [&](PoolArena& arena, Block& block) HOLDING(arena.lock) {
    Pool& pool = *arena.pool;
    if (!is_live_at(block, address) || !pool.source().traits().on_card()) return Found::invalid;
    if (!arena.prepare_stream(stream)) return Found::pooled;
    if (services_.observer->hears_of_frees) [[unlikely]] {
      services_.observer->freeing(address, stream);
    }
    freed.source = &pool.source();
    freed.record = block.record;
    // Nothing can go back until the stream has passed the free.
    pool.put(arena, block, stream, timeline().note(stream));

    PendingFrees& pending = *arena.pending_on(stream);
    const Bytes bytes = pending.bytes + (arena.recent() != nullptr ? freed.record.requested : 0);
    needs_event = is_worth_an_event(bytes, pending.bytes_at_last_event);
    if (needs_event) pending.bytes_at_last_event = bytes;
    return Found::pooled;
  });
  if (needs_event && !timeline().capturing()) timeline().mark(stream);
  return freed;
}

[[gnu::flatten]] Reach Allocator::reach(Address address, Bytes bytes) noexcept {
  Reach reach;
  with_block(address, false, [&](const PoolArena& arena, const Block& block) {
    const Bytes offset = address - block.address();
    if (block.state != State::live || offset >= block.record.requested) {
      reach.idle_in = &arena.pool->source();
    } else {
      reach.overruns = bytes > block.record.requested - offset;
    }
    return Found::pooled;
  });
  return reach;
}

bool Allocator::follow_work(Address address, StreamId stream) noexcept {
  const auto follow = [&](PoolArena& arena, Block& block) HOLDING(arena.lock) {
    if (!arena.prepare_stream(stream)) return Found::invalid;
    block.stream = stream;
    block.epoch = timeline().note(stream);
    return Found::pooled;
  };
  return with_block(address, false, follow) == Found::pooled;
}

void Allocator::set_tag(Address address, Tag tag) noexcept {
  const Found found = inspect(address, [&](Block& block, Source&) { block.record.tag = tag; });
  if (found == Found::foreign) forwarder_.holdings().set_tag(address, tag);
}

}  // namespace cudapool
