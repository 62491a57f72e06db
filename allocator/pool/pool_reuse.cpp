// A miss that idle memory may yet serve: blocks that their streams have passed, and other arenas.
#include "allocator/pool/allocator.hpp"

namespace cudapool {

// What one miss asks the driver about streams.
struct Pool::Inquiry {
  Timeline& timeline;
  StreamId own = StreamId::none;
  bool allowed = true;
  std::uint64_t questions = 0;  // about other streams

  void ask(StreamId stream) noexcept {
    if (stream != own) ++questions;
    timeline.poll(stream);
  }
};

bool Pool::settle(PoolArena& arena, StreamId stream) noexcept {
  const Epoch passed = allocator_.timeline_.passed(stream);
  const std::lock_guard guard{arena.lock};
  return arena.settle(stream, passed);
}

// Asks the driver about a stream only after what is already known has not been enough.
Address Pool::settle_and_take(PoolArena& arena, const Request& request, Inquiry& inquiry) noexcept {
  Address address{};
  for (const bool ask : {false, true}) {
    if (ask && !inquiry.allowed) break;
    for_each_pending(arena, [&](StreamId stream) {
      if (ask) inquiry.ask(stream);
      if (!settle(arena, stream)) return true;
      const std::lock_guard guard{arena.lock};
      address = take(arena, request, Placement::careful);
      return address == Address{};
    });
    if (address != Address{}) break;
  }
  return address;
}

Address Pool::borrow_from(PoolArena& donor, PoolArena& home, const Request& request,
                          Inquiry& inquiry) noexcept {
  const Shape shape = shape_of(request.bytes);
  {
    // Taking from a thread at work only passes the miss on, so first use up the room to grow.
    const std::lock_guard guard{donor.lock};
    file_recent(donor);
    const bool at_work = std::exchange(donor.allocations_at_visit, donor.tally.allocations) !=
                         donor.tally.allocations;
    const bool roomy = chunk_bytes() + shape.size <= worth_keeping() && !over_allowance();
    if (donor.idle_bytes() < shape.size || (at_work && roomy)) return {};
  }
  for (const bool ask : {false, true}) {
    if (ask && !inquiry.allowed) break;
    for_each_pending(donor, [&](StreamId stream) {
      if (ask) inquiry.ask(stream);
      settle(donor, stream);
      return true;
    });
    // The only place that holds two arenas' locks; scoped_lock avoids the deadlock.
    const std::scoped_lock guard{donor.lock, home.lock};
    if (!donor.prepare_nodes() || !home.prepare_nodes()) return {};
    Block* free = find_fit(donor, shape, request.stream, Placement::careful);
    if (free == nullptr) continue;
    Chunk& chunk = *free->chunk;
    const StreamId stream = free->stream;
    const Epoch epoch = free->epoch;
    if (free->size != chunk.size() || chunk.band == Band::reserve || !home.prepare_stream(stream)) {
      return place(donor, *free, shape, request.bytes, Placement::careful);
    }
    donor.evict(chunk);
    return place(home, home.adopt(chunk, stream, epoch), shape, request.bytes, Placement::careful);
  }
  return {};
}

// The work on a larger block dwarfs the questions, and a crowded card needs the memory more.
bool Pool::can_grow_instead(const Shape& shape) noexcept {
  constexpr Bytes card_share = 64;
  const Bytes most = budget_.capacity() / card_share;
  const Bytes size = chunk_for(shape);
  return kind_ == Kind::async && size <= largest_harmless() &&
         budget_.held() + 2 * most <= budget_.capacity() &&
         cached_bytes() + size <= budget_.cache_allowance() &&
         chunk_bytes() + size + stream_slack_.load() <= worth_keeping() + most &&
         (shape.band != Band::small ||
          (small_bytes_.load() + size <= most_small_for_streams() && !too_many_busy_streams()));
}

Address Pool::reuse(const Request& request, ArenaChoice& choice) noexcept {
  PoolArena& home = lock_home(choice);
  Address address = take(home, request, Placement::careful);
  const bool asks_often = home.ration.used_up(home.tally.allocations);
  if (asks_often) home.keep_streams_apart();
  home.lock.unlock();
  if (address != Address{}) return address;

  // A block taken from a stream at work passes the miss on to it, so the questions would never end.
  const Shape shape = shape_of(request.bytes);
  Inquiry inquiry{allocator_.timeline_, request.stream, !asks_often || !can_grow_instead(shape)};
  address = settle_and_take(home, request, inquiry);
  for (std::size_t index = 0; address == Address{} && index < arenas_used(); ++index) {
    if (&arenas_[index] != &home) address = borrow_from(arenas_[index], home, request, inquiry);
  }
  if (inquiry.questions != 0) {
    const std::lock_guard guard{home.lock};
    home.ration.spend(inquiry.questions, home.tally.allocations);
  }
  if (address == Address{} && !inquiry.allowed) {
    const Bytes slack = stream_slack_.load();
    raise_to(stream_slack_,
             slack + minus_or_zero(chunk_bytes() + chunk_for(shape), worth_keeping()));
  }
  return address;
}

}  // namespace cudapool
