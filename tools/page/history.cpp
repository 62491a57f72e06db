#include "tools/page/history.hpp"

#include <stdexcept>

#include "tools/export/tensor_places.hpp"

namespace cudapool {

SiteShares::Entry& SiteShares::change(Holder holder) {
  Entry& entry = entries_[holder];
  if (!std::exchange(entry.changed, true)) changed_.push_back(&entry);
  return entry;
}

void SiteShares::add(Holder holder, Bytes bytes) {
  Share& share = change(holder).now;
  share = {share.bytes + bytes, share.blocks + 1};
  total_ += bytes;
  if (total_ <= peak_) return;
  peak_ = total_;
  for (Entry* entry : changed_) {
    entry->at_peak = entry->now;
    entry->changed = false;
  }
  changed_.clear();
}

void SiteShares::remove(Holder holder, Bytes bytes) {
  Share& share = change(holder).now;
  share = {share.bytes - bytes, share.blocks - 1};
  total_ -= bytes;
}

std::map<Holder, Share> SiteShares::at_peak() const {
  std::map<Holder, Share> shares;
  for (const auto& [holder, entry] : entries_) {
    if (entry.at_peak.blocks != 0) shares[holder] = entry.at_peak;
  }
  return shares;
}

void History::reached(const Event& event) {
  now_us_ = event.time_us;
  is_shut_down_ = is_shut_down_ || event.action == Action::shutdown;
}

Box History::ended(Box box) const {
  box.to_us = now_us_;
  return box;
}

Bytes History::place_for(SpaceHistory& space, const Reservation& reservation) {
  const auto take = [&](Bytes bytes) {
    const auto place = space.layout.allocate(bytes);
    if (!place) throw std::runtime_error("the trace holds more memory than a page can show");
    return *place - CardModel::page_bytes;
  };
  if (reservation.range == Address{}) return take(reservation.bytes);
  const Bytes offset = reservation.address - reservation.range;
  Bytes& extent = extents_[reservation.range];
  extent = std::max(extent, offset + reservation.bytes);
  if (!range_places_.contains(reservation.range)) range_places_[reservation.range] = take(extent);
  return range_places_[reservation.range] + offset;
}

void History::acquired(const Reservation& reservation) {
  SpaceHistory& space = spaces_[space_of(reservation.device, reservation.kind)];
  const Box box{
      .from_us = now_us_, .low = place_for(space, reservation), .bytes = reservation.bytes};
  chunks_[reservation.address] = {.space = &space, .box = box, .stranded = {}};
  space.height = std::max(space.height, box.low + box.bytes);
  const Level level = space.levels.now();
  space.levels.set(now_us_, {level.reserved + box.bytes, level.live});
}

void History::returned(const Reservation& reservation) {
  const OpenChunk& chunk = chunks_.at(reservation.address);
  SpaceHistory& space = *chunk.space;
  space.chunks.add(ended(chunk.box));
  if (reservation.range == Address{}) space.layout.release(chunk.box.low + CardModel::page_bytes);
  const Level level = space.levels.now();
  space.levels.set(now_us_, {level.reserved - chunk.box.bytes, level.live});
  chunks_.erase(reservation.address);
}

void History::end_stranding(OpenChunk& chunk) const {
  if (chunk.stranded.bytes != 0) chunk.space->stranded.add(ended(chunk.stranded));
}

// Blocks are drawn over what they strand. A haze is see-through, so a lone block at the chunk's
// start leaves out what it has `covered`.
void History::strand(OpenChunk& chunk, Bytes covered) const {
  const bool alone = chunk.live_blocks++ == 0;
  if (!alone && chunk.stranded.bytes == chunk.box.bytes) return;
  if (!alone) {
    end_stranding(chunk);
    covered = 0;
  }
  chunk.stranded = {.from_us = now_us_,
                    .low = chunk.box.low + covered,
                    .bytes = minus_or_zero(chunk.box.bytes, covered)};
}

void History::open(const Event& allocation, OpenBlock block) {
  block.predates_shutdown = !is_shut_down_;
  if (allocation.block >= blocks_.size()) blocks_.resize(allocation.block + 1);
  blocks_[allocation.block] = block;
  if (block.is_cache) return;
  SpaceHistory& space = *block.space;
  space.sites.add({allocation.site, allocation.kind}, allocation.bytes);
  const Level level = space.levels.now();
  if (counts_as_live(allocation.kind))
    space.levels.set(now_us_, {level.reserved, level.live + allocation.bytes});
}

void History::leave(const OpenBlock& block, bool was_freed) const {
  LeftBlock left = block.block;
  left.box = ended(left.box);
  left.freed_at_shutdown = was_freed && is_shut_down_ && block.predates_shutdown;
  if (!block.is_cache && (!was_freed || left.freed_at_shutdown)) {
    block.space->left.push_back(left);
  } else if (left.is_drawn) {
    block.space->freed.add(left.box);
  }
}

History::OpenBlock History::close(const Event& end) {
  if (end.block >= blocks_.size() || blocks_[end.block].space == nullptr) return {};
  const OpenBlock block = std::exchange(blocks_[end.block], {});
  leave(block, end.action != Action::drop);
  if (block.is_cache) return block;
  SpaceHistory& space = *block.space;
  space.sites.remove({end.site, end.kind}, end.bytes);
  const Level level = space.levels.now();
  if (counts_as_live(end.kind)) space.levels.set(now_us_, {level.reserved, level.live - end.bytes});
  return block;
}

void History::placed(const Event& allocation, Address address) {
  auto& [base, chunk] = *std::prev(chunks_.upper_bound(address));
  const Box box{.from_us = now_us_,
                .low = chunk.box.low + (address - base),
                .bytes = allocation.bytes,
                .site = allocation.site};
  const bool is_cache = facts_.holds_tensors(allocation);
  const bool shows_its_tensors = is_cache && has_a_place(allocation);
  if (shows_its_tensors) segments_[{allocation.device, allocation.address}] = box;
  strand(chunk, address == base && !shows_its_tensors ? box.bytes : 0);
  OpenBlock block{chunk.space, &chunk, {box, allocation.kind, !shows_its_tensors}, is_cache};
  // It covers the handles between whole.
  if (OpenChunk& last = std::prev(chunks_.lower_bound(address + box.bytes))->second;
      box.bytes != 0 && &last != &chunk) {
    strand(*(block.last_handle = &last), 0);
  }
  open(allocation, block);
}

void History::removed(const Event& end, Address /*address*/) {
  const OpenBlock block = close(end);
  if (block.is_cache) segments_.erase({end.device, end.address});
  for (OpenChunk* chunk : {block.chunk, block.last_handle}) {
    if (chunk != nullptr && --chunk->live_blocks == 0) end_stranding(*chunk);
  }
}

void History::counted(const Event& allocation) {
  // If its cache can't be told from other blocks, a tensor would count twice.
  if (traits_of(allocation.kind).is_nested() && !facts_.is_nested_tensor(allocation)) return;
  LeftBlock block{{.from_us = now_us_, .bytes = allocation.bytes, .site = allocation.site},
                  allocation.kind,
                  false};
  const Address address = place_of_tensor(allocation);
  const auto after = segments_.upper_bound({allocation.device, address});
  if (traits_of(allocation.kind).is_nested() && after != segments_.begin()) {
    const auto& [start, segment] = *std::prev(after);
    const Bytes offset = address - start.second;
    block.is_drawn = start.first == allocation.device && offset < segment.bytes &&
                     allocation.bytes <= segment.bytes - offset;
    block.box.low = segment.low + offset;
  }
  open(allocation, {&spaces_[space_of(allocation.device, allocation.kind)], nullptr, block});
}

void History::uncounted(const Event& end) { close(end); }

void History::held(int device, const CardLevel& level) {
  spaces_[space_of(device, Kind::device)].card.set(now_us_, level);
}

void History::finish() {
  // Without a margin, what the last call allocated would have no width.
  now_us_ += std::min(now_us_ / 100 + 1, INT64_MAX - now_us_);
  for (const OpenBlock& block : blocks_) {
    if (block.space != nullptr) leave(block, false);
  }
  for (auto& [base, chunk] : chunks_) {
    chunk.space->chunks.add(ended(chunk.box));
    if (chunk.live_blocks != 0) end_stranding(chunk);
  }
  for (auto& [name, space] : spaces_) {
    space.levels.set(now_us_, space.levels.now());
    if (!space.card.steps().empty()) space.card.set(now_us_, space.card.now());
  }
}

}  // namespace cudapool
