#include "allocator/pool/pages/page_growth.hpp"

#include "allocator/heap/windows.hpp"
#include "allocator/policy/pages.hpp"

namespace cudapool {

Grant PageGrowth::grow() noexcept {
  Source& source = pool_.source();
  bool has_mapped = false;
  bool maps_ahead = true;
  // Another thread may take what has been mapped, or its neighbours. Then this one maps again.
  for (;;) {
    Address address{};
    Claimed claimed;
    {
      const Guard guard{home_.lock};
      address = pool_.take(home_, request_, Placement::careful);
      if (address == Address{} && !home_.prepare_nodes()) return {};
      if (address == Address{}) claimed = claim_gap(maps_ahead);
    }
    if (address != Address{}) {
      if (has_mapped) source.device.observe();
      return {Status::ok, address};
    }
    if (claimed.changing == nullptr) {
      if (add_range(shape_.size, shape_.band) == nullptr) return {};
      continue;
    }
    if (!has_mapped) make_way(claimed);
    const Status status = map(*claimed.changing);
    if (status != Status::ok && !claimed.is_ahead) return {status, {}};
    has_mapped = has_mapped || status == Status::ok;
    maps_ahead = false;
  }
}

PageGrowth::Claimed PageGrowth::claim_gap(bool maps_ahead) {
  const Window window = find_window(home_, shape_, request_.stream);
  if (window.gap == nullptr) return {};
  Block& gap = *window.gap;
  const Bytes held = maps_ahead ? pool_.stock().outside_reserve() : 0;
  const Bytes handle = handle_size(pool_.source().budget.room(), is_large_async(shape_.band));
  const Bytes bytes = std::min(growth_for(window.missing, held, handle), gap.size);
  const Address first = window.first->address();
  return {&home_.take_out(gap, {gap.offset, gap.offset + bytes}), first, bytes > window.missing};
}

// For a step that follows the driver's, and so must not fail.
bool PageGrowth::set_node_aside() noexcept {
  const Guard guard{home_.lock};
  if (!home_.prepare_nodes() || !home_.prepare_stream(request_.stream)) return false;
  home_.set_nodes_aside(1);
  return true;
}

Chunk* PageGrowth::add_range(Bytes bytes, Band band) noexcept {
  if (!set_node_aside()) return nullptr;
  const Bytes size = range_size_for(bytes, band, pool_.source().budget.total());
  Chunk* range = supply_.store().add_range(size, band);
  const Guard guard{home_.lock};
  home_.put_nodes_back(1);
  if (range != nullptr) home_.adopt_range(*range);
  return range;
}

// Idle pages elsewhere go in exchange, if the pool would hold too much or the card has no room.
void PageGrowth::make_way(const Claimed& claimed) noexcept {
  const Bytes bytes = claimed.changing->size;
  const Budget& budget = pool_.source().budget;
  pool_.learn_from_growth(bytes, shape_.size);
  const Bytes over = budget.cache_is_automatic()
                         ? minus_or_zero(pool_.stock().bytes() + bytes, pool_.worth_keeping())
                         : minus_or_zero(pool_.cached_bytes(), budget.cache_allowance());
  const Bytes wanted = std::max(std::min(over, bytes), minus_or_zero(bytes, budget.room()));
  if (wanted == 0) return;
  if (request_.stream != StreamId::none) services_.timeline.poll(request_.stream);
  supply_.give_back({.bytes = wanted, .spared = claimed.window, .spared_bytes = shape_.size});
}

Status PageGrowth::map(Block& changing) noexcept {
  const bool is_large = is_large_async(changing.chunk->band);
  const Bytes handle_bytes =
      std::max(handle_size(pool_.source().budget.room(), is_large),
               is_large ? handle_size_for_block(shape_.size, pool_.room_beside_live()) : 0);
  const Status status = supply_.store().map(changing, handle_bytes);
  const Guard guard{home_.lock};
  if (status == Status::ok) {
    changing.chunk->pages->map(changing.span(), handle_bytes, services_.now_ms());
  }
  home_.put_in(changing, status == Status::ok ? State::hole : State::gap);
  return status;
}

Address PageGrowth::reserve() noexcept {
  Block* changing = claim_whole_gap(shape_.size, Band::reserve);
  if (changing == nullptr) return {};
  const Address address = changing->address();
  return map(*changing) == Status::ok ? address : Address{};
}

Grant PageGrowth::gather() noexcept {
  constexpr Grant no_room{Status::out_of_memory, {}};
  if (request_.stream == StreamId::none) return no_room;
  Budget& budget = pool_.source().budget;
  const Bytes size = round_up(shape_.size, page_bytes);
  // An event that is recorded now also stands behind work that came after the frees.
  for (const bool fresh_events : {false, true}) {
    Bytes idle = 0;
    pool_.arenas().for_each([&](PoolArena& arena)
                                HOLDING(arena.lock) { idle += arena.idle_bytes(); });
    if (idle + budget.room() < shape_.size) return no_room;
    if (const Address address = take_from_other_streams(fresh_events); address != Address{}) {
      return {Status::ok, address};
    }

    if (!set_node_aside()) return no_room;
    Block* target = claim_whole_gap(size + largest_handle, shape_.band);
    Bytes moved = 0;
    for (std::size_t index = 0; target != nullptr && index < pool_.arenas().size();) {
      const Bytes bytes = moved < size ? move_handle(pool_.arenas()[index], *target, moved) : 0;
      bytes != 0 ? moved += bytes : ++index;
    }
    {
      const Guard guard{home_.lock};
      home_.put_nodes_back(1);
      if (target == nullptr) return no_room;
      home_.put_in_front(*target, moved, request_.stream, services_.timeline.note(request_.stream));
    }
    if (const Grant grant = grow(); grant.status != Status::out_of_memory) return grant;
  }
  return no_room;
}

// As the driver does, it makes the request's stream wait for the others. No more of them than it
// must.
Address PageGrowth::take_from_other_streams(bool fresh_events) noexcept {
  Timeline& timeline = services_.timeline;
  ArenaSet& arenas = pool_.arenas();
  Address address{};
  for (std::size_t index = 0; index < arenas.size() && address == Address{}; ++index) {
    PoolArena& arena = arenas[index];
    arenas.for_each_pending(arena, [&](StreamId other) {
      const Epoch covered =
          other != request_.stream ? timeline.order_after(request_.stream, other, fresh_events) : 0;
      const Guard guard{arena.lock};
      if (covered != 0 && arena.prepare_stream(request_.stream)) {
        arena.hand_over(other, covered, request_.stream, timeline.note(request_.stream));
      }
      address = pool_.take(arena, request_, Placement::careful);
      return address == Address{};
    });
  }
  return address;
}

Block* PageGrowth::claim_whole_gap(Bytes bytes, Band band) noexcept {
  do {
    const Guard guard{home_.lock};
    if (!home_.prepare_nodes()) return nullptr;
    for (Block& gap : home_.gaps()) {
      if (gap.chunk->band == band && gap.size >= bytes) {
        return &home_.take_out(gap, {gap.offset, gap.offset + bytes});
      }
    }
  } while (add_range(bytes, band) != nullptr);
  return nullptr;
}

// Gives the bytes of the handle, which is now at `moved` in the target too. 0 if there is none.
Bytes PageGrowth::move_handle(PoolArena& from, const Block& target, Bytes moved) noexcept {
  const StreamId stream = request_.stream;
  Block* handle = nullptr;
  {
    const Guard guard{from.lock};
    PendingFrees* own = from.pending_on(stream);
    if (own == nullptr || !from.prepare_nodes()) return 0;
    Span span;
    Block* free = own->holes.find_large(page_bytes, [&](Block& block) {
      span = block.chunk->pages->handles_in(block.span());
      return !span.empty();
    });
    if (free == nullptr) return 0;
    handle = &from.take_out(*free, free->chunk->pages->handle_ending_at(span.end));
  }
  const Bytes bytes = handle->size;
  const bool is_moved = supply_.store().map_again(target.address() + moved, *handle);
  if (is_moved && handle->chunk->band == Band::reserve) pool_.stock().leave_reserve(bytes);
  const Span old_place = handle->span();
  DirtySpans dirty;  // by offset in the handle
  {
    const Guard guard{from.lock};
    if (is_moved) handle->chunk->pages->unmap(old_place);
    if (is_moved) handle->chunk->dirty.move(old_place, dirty, 0);
    from.put_in(*handle, is_moved ? State::vacated : State::pending, stream,
                services_.timeline.note(stream));
  }
  if (!is_moved) return 0;
  const Guard guard{home_.lock};
  const Bytes begin = target.offset + moved;
  target.chunk->pages->map({begin, begin + bytes}, bytes, services_.now_ms());
  dirty.move({0, bytes}, target.chunk->dirty, begin);
  return bytes;
}

}  // namespace cudapool
