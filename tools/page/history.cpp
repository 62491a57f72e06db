#include "tools/page/history.hpp"

#include <stdexcept>

namespace cudapool {

SiteShares::Entry& SiteShares::change(SiteId site) {
  Entry& entry = entries_[site];
  if (!std::exchange(entry.changed, true)) changed_.push_back(&entry);
  return entry;
}

void SiteShares::add(SiteId site, Bytes bytes) {
  Share& share = change(site).now;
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

void SiteShares::remove(SiteId site, Bytes bytes) {
  Share& share = change(site).now;
  share = {share.bytes - bytes, share.blocks - 1};
  total_ -= bytes;
}

std::map<SiteId, Share> SiteShares::at_peak() const {
  std::map<SiteId, Share> shares;
  for (const auto& [site, entry] : entries_) {
    if (entry.at_peak.blocks != 0) shares[site] = entry.at_peak;
  }
  return shares;
}

void History::reached(const Event& event) { now_us_ = event.time_us; }

Box History::ended(Box box) const {
  box.to_us = now_us_;
  return box;
}

void History::acquired(const Reservation& reservation) {
  SpaceHistory& space = spaces_[space_of(reservation.device, reservation.kind)];
  const auto place = space.layout.allocate(reservation.bytes);
  if (!place) throw std::runtime_error("the trace holds more memory than a page can show");
  const Box box{
      .from_us = now_us_, .low = *place - CardModel::page_bytes, .bytes = reservation.bytes};
  chunks_[reservation.address] = {.space = &space, .box = box, .stranded = {}};
  space.height = std::max(space.height, box.low + box.bytes);
  const Level level = space.levels.now();
  space.levels.set(now_us_, {level.reserved + box.bytes, level.live});
}

void History::returned(const Reservation& reservation) {
  const OpenChunk& chunk = chunks_.at(reservation.address);
  SpaceHistory& space = *chunk.space;
  space.chunks.add(ended(chunk.box));
  space.layout.release(chunk.box.low + CardModel::page_bytes);
  const Level level = space.levels.now();
  space.levels.set(now_us_, {level.reserved - chunk.box.bytes, level.live});
  chunks_.erase(reservation.address);
}

void History::end_stranding(OpenChunk& chunk) const {
  if (chunk.stranded.bytes != 0) chunk.space->stranded.add(ended(chunk.stranded));
}

void History::placed(const Event& allocation, Address address) {
  auto& [base, chunk] = *std::prev(chunks_.upper_bound(address));
  const Box box{.from_us = now_us_,
                .low = chunk.box.low + (address - base),
                .bytes = allocation.bytes,
                .site = allocation.site};
  if (allocation.block >= blocks_.size()) blocks_.resize(allocation.block + 1);
  blocks_[allocation.block] = {&chunk, box};

  // Blocks are drawn over what they strand. A haze is see-through, so a lone block leaves itself
  // out.
  const bool alone = chunk.live_blocks++ == 0;
  const Bytes covered = alone && address == base ? box.bytes : 0;
  if (alone || chunk.stranded.bytes != chunk.box.bytes) {
    if (!alone) end_stranding(chunk);
    chunk.stranded = {.from_us = now_us_,
                      .low = chunk.box.low + covered,
                      .bytes = minus_or_zero(chunk.box.bytes, covered)};
  }

  chunk.space->sites.add(box.site, box.bytes);
  const Level level = chunk.space->levels.now();
  chunk.space->levels.set(now_us_, {level.reserved, level.live + box.bytes});
}

void History::removed(const Event& end, Address /*address*/) {
  const OpenBlock block = std::exchange(blocks_.at(end.block), {});
  SpaceHistory& space = *block.chunk->space;
  if (end.action == Action::drop) {
    space.never_freed.push_back(ended(block.box));
  } else {
    space.freed.add(ended(block.box));
  }
  if (--block.chunk->live_blocks == 0) end_stranding(*block.chunk);
  space.sites.remove(block.box.site, block.box.bytes);
  const Level level = space.levels.now();
  space.levels.set(now_us_, {level.reserved, level.live - block.box.bytes});
}

void History::finish() {
  // Without a margin, what the last call allocated would have no width.
  now_us_ += std::min(now_us_ / 100 + 1, INT64_MAX - now_us_);
  for (const OpenBlock& block : blocks_) {
    if (block.chunk != nullptr) block.chunk->space->never_freed.push_back(ended(block.box));
  }
  for (auto& [base, chunk] : chunks_) {
    chunk.space->chunks.add(ended(chunk.box));
    if (chunk.live_blocks != 0) end_stranding(chunk);
  }
  for (auto& [name, space] : spaces_) space.levels.set(now_us_, space.levels.now());
}

}  // namespace cudapool
