#include "allocator/pool/chunks/chunk_store.hpp"

namespace cudapool {

Status ChunkStore::acquire(Bytes size, Band band, Chunk*& chunk) noexcept {
  const Bytes alignment = services_.options.alignment;
  const bool padded = pads_chunks_.load();
  const Bytes footprint = padded ? size + alignment : size;
  if (!source_.budget.charge(footprint)) return Status::out_of_memory;
  const Grant grant = source_.ask_driver(*services_.observer, Asker::pool,
                                         [&] { return backing().acquire(footprint); });
  if (grant.status != Status::ok) {
    source_.budget.refund(footprint);
    return grant.status;
  }

  const Address begin{round_up(raw(grant.address), alignment)};
  const bool fits = padded || begin == grant.address;
  chunk = fits ? services_.chunks.add(begin, size) : nullptr;
  if (chunk == nullptr) {
    backing().release(grant.address, true);
    source_.budget.refund(footprint);
    if (fits) return Status::ok;
    pads_chunks_.store(true);
    return acquire(size, band, chunk);
  }
  chunk->origin = grant.address;
  chunk->footprint = footprint;
  chunk->band = band;
  chunk->unwanted = false;
  chunk->turns_dirty = services_.options.clears() ? TurnsDirty::once_passed : TurnsDirty::never;
  chunk->dirty = {};
  chunk->idle_since_ms = services_.now_ms();
  stock_.add(footprint, band);
  return Status::ok;
}

bool ChunkStore::release(Chunk& chunk, bool may_wait) noexcept {
  const StreamId context = source_.context.load();
  // The driver may hand the addresses out again at once.
  services_.chunks.hide(chunk);
  const bool released =
      source_.tell_driver([&] { return backing().release(chunk.origin, may_wait); });

  const bool is_gone = released || context != source_.context.load();
  is_gone ? forget(chunk, released) : services_.chunks.show(chunk);
  return is_gone;
}

void ChunkStore::drop(Chunk& chunk) noexcept {
  services_.chunks.hide(chunk);
  forget(chunk, false);
}

void ChunkStore::forget(Chunk& chunk, bool by_call) noexcept {
  stock_.remove(chunk.footprint, chunk.band, by_call);
  services_.chunks.recycle(chunk);
}

}  // namespace cudapool
