#include "allocator/pool/chunk_store.hpp"

namespace cudapool {

Status ChunkStore::acquire(Bytes size, Band band, StreamId stream, Chunk*& chunk) noexcept {
  const NativeStream native =
      stream != StreamId::none ? services_.timeline.native(stream) : NativeStream{};
  const NativeStream* order = stream != StreamId::none ? &native : nullptr;
  const Bytes alignment = services_.options.alignment;
  const bool padded = pads_chunks_.load(relaxed);
  const Bytes footprint = padded ? size + alignment : size;
  if (!source_.budget.charge(footprint)) return Status::out_of_memory;
  const Grant grant = source_.ask_driver(services_.observer, true,
                                         [&] { return backing_.acquire(footprint, order); });
  if (grant.status != Status::ok) {
    source_.budget.refund(footprint);
    return grant.status;
  }

  const Address begin{round_up(raw(grant.address), alignment)};
  const bool fits = padded || begin == grant.address;
  chunk = fits ? services_.chunks.add(begin, size) : nullptr;
  if (chunk == nullptr) {
    backing_.release(grant.address, order, true);
    source_.budget.refund(footprint);
    if (fits) return Status::ok;
    pads_chunks_.store(true, relaxed);
    return acquire(size, band, stream, chunk);
  }
  chunk->origin = grant.address;
  chunk->footprint = footprint;
  chunk->band = band;
  chunk->unwanted = false;
  chunk->idle_since_ms = services_.now_ms();
  source_.budget.has_pooled.store(true);
  source_.account.acquired(footprint);
  bytes_.fetch_add(footprint, relaxed);
  in_band(band).fetch_add(footprint, relaxed);
  return Status::ok;
}

bool ChunkStore::ask_to_release(const Chunk& chunk, const Route& route) noexcept {
  if (route.stream == StreamId::none)
    return backing_.release(chunk.origin, nullptr, route.may_wait);
  const auto release_on = [&](const NativeStream& native) {
    return backing_.release(chunk.origin, &native, route.may_wait);
  };
  Timeline& timeline = services_.timeline;
  return route.in_its_call ? release_on(timeline.native(route.stream))
                           : timeline.borrow(route.stream, release_on);
}

bool ChunkStore::release(Chunk& chunk, const Route& route) noexcept {
  const StreamId context = source_.context.load();
  // The driver may hand the addresses out again at once.
  services_.chunks.hide(chunk);
  Card& card = source_.device.card();
  const auto start = card.now();
  const bool released = ask_to_release(chunk, route);
  source_.account.add_driver_time((card.now() - start).count());

  const bool is_gone = released || context != source_.context.load();
  is_gone ? forget(chunk, released) : services_.chunks.show(chunk);
  return is_gone;
}

void ChunkStore::drop(Chunk& chunk) noexcept {
  services_.chunks.hide(chunk);
  forget(chunk, false);
}

void ChunkStore::forget(Chunk& chunk, bool by_call) noexcept {
  bytes_.fetch_sub(chunk.footprint, relaxed);
  in_band(chunk.band).fetch_sub(chunk.footprint, relaxed);
  source_.account.returned(chunk.footprint, by_call);
  source_.budget.refund(chunk.footprint);
  services_.chunks.recycle(chunk);
}

}  // namespace cudapool
