#include "profile/sites/site_holdings.hpp"

#include <algorithm>
#include <utility>

namespace cudapool {
namespace {

// A program may use its streams, graphs and modules for hours with no allocation call, so its work
// is what shows that it has stopped making them. A pause shows nothing.
Moment on_clock_of(Kind kind, Moment now) {
  return leaks_if_kept(kind) ? now : Moment{now.calls + now.work};
}

// Even at the very end of a program, a set-up loop makes no more of them than this.
bool is_more_than_a_few(const Holding& holding) {
  return holding.blocks + holding.dropped_blocks > 64 ||
         holding.bytes + holding.dropped_bytes >= 64_MiB;
}

bool can_grow(const Holding& holding) {
  const Leaks leaks = label_of(holding.where.kind).leaks;
  return leaks == Leaks::if_kept || (leaks == Leaks::if_growing && is_more_than_a_few(holding));
}

// Whether the program did little before `first` and after `last_high`, beside what it did between.
bool spans_the_run(Moment first, Moment last_high, Moment now) {
  constexpr std::int64_t least_rest_ms = 2000;
  constexpr std::uint64_t few_calls = 32;
  return first.calls <= now.calls / 2 &&
         now.work - last_high.work <= few_calls + (last_high.work - first.work) / 4 &&
         now.calls - last_high.calls <= few_calls + (last_high.calls - first.calls) / 4 &&
         now.ms - last_high.ms <= std::max(least_rest_ms, last_high.ms - first.ms);
}

bool is_empty(const Holding& holding) {
  return holding.blocks + holding.dropped_blocks + holding.shutdown_blocks +
             holding.released_blocks ==
         0;
}

}  // namespace

SiteHoldings::Entry* SiteHoldings::find(SiteId site, Where where) noexcept {
  const auto index = static_cast<std::size_t>(site);
  if (index >= entries_.size()) return nullptr;
  for (Entry& entry : entries_[index]) {
    if (entry.where == where) return &entry;
  }
  return nullptr;
}

[[gnu::hot]] SiteHoldings::Entry& SiteHoldings::entry_for(SiteId site, Where where) {
  if (Entry* known = find(site, where); known != nullptr) return *known;
  const auto index = static_cast<std::size_t>(site);
  if (index >= entries_.size()) entries_.resize(index + 1);
  Entry& entry = entries_[index].emplace_back();
  entry.where = where;
  return entry;
}

void SiteHoldings::note_high(Entry& entry, Moment now) const noexcept {
  if (entry.most_blocks == 0) entry.first = now;
  entry.last_high = now;
  entry.most_blocks = entry.blocks;
  entry.bytes_at_most = entry.bytes;
  entry.climb.note(entry.blocks, on_clock_of(entry.where.kind, now), frees_);
}

SiteHoldings::Entry* SiteHoldings::take_out(SiteId site, Where where, Bytes bytes) noexcept {
  Entry* entry = find(site, where);
  if (entry == nullptr) return nullptr;
  entry->bytes = minus_or_zero(entry->bytes, bytes);
  entry->blocks = minus_or_zero(entry->blocks, 1);
  return entry;
}

[[gnu::hot, gnu::flatten]] void SiteHoldings::freed(SiteId site, Where where,
                                                    Bytes bytes) noexcept {
  const Guard guard{lock_};
  take_out(site, where, bytes);
  ++frees_;
}

void SiteHoldings::dropped(SiteId site, Where where, Bytes bytes) noexcept {
  const Guard guard{lock_};
  if (Entry* entry = take_out(site, where, bytes); entry != nullptr) {
    entry->dropped_bytes += bytes;
    ++entry->dropped_blocks;
  }
}

void SiteHoldings::spilled(SiteId site, Where where, Bytes bytes) {
  const Guard guard{lock_};
  Holding& sum = spills_[{where, site}];
  sum = {site, where, sum.bytes + bytes, sum.blocks + 1};
}

std::vector<Holding> SiteHoldings::spilled_from(int device) const {
  const Guard guard{lock_};
  std::vector<Holding> all;
  for (const auto& [key, sum] : spills_) {
    if (sum.where.device == device) all.push_back(sum);
  }
  return all;
}

template <typename Wanted>
void SiteHoldings::copy_live(std::vector<Holding>& into, const Wanted& wanted) const {
  into.clear();
  for (std::size_t site = 0; site < entries_.size(); ++site) {
    for (const Entry& entry : entries_[site]) {
      if (entry.blocks == 0 || !wanted(entry.where)) continue;
      into.push_back({static_cast<SiteId>(site), entry.where, entry.bytes, entry.blocks});
    }
  }
}

void SiteHoldings::note_card_peak(int device) noexcept try {
  const Guard guard{lock_};
  copy_live(card_peaks_[device],
            [&](Where where) { return where.device == device && traits_of(where.kind).on_card(); });
} catch (const std::bad_alloc&) {
  const Guard guard{lock_};
  card_peaks_.erase(device);
}

void SiteHoldings::note_peak(Where where) noexcept try {
  const Guard guard{lock_};
  copy_live(peaks_[where], [&](Where other) { return other == where; });
} catch (const std::bad_alloc&) {
  const Guard guard{lock_};
  peaks_.erase(where);
}

Holding SiteHoldings::holding_of(SiteId site, const Entry& entry, Moment now, bool at_end) {
  constexpr std::uint64_t least_released_blocks = 16;
  Holding holding{site,         entry.where,         entry.bytes,
                  entry.blocks, entry.dropped_bytes, entry.dropped_blocks};
  holding.in_cycles = entry.climb.in_cycles();
  holding.seconds = static_cast<double>(now.ms - entry.first.ms) / 1000;
  const auto grows_to = [&](std::uint64_t blocks) {
    return entry.climb.growing(blocks, on_clock_of(entry.where.kind, now));
  };
  // A reset ends the growth of what is live, but doesn't mend the leak.
  holding.growing = can_grow(holding) && grows_to(std::max(entry.blocks, entry.dropped_blocks));
  if (at_end && !holding.growing && leaks_if_kept(entry.where.kind) &&
      entry.most_blocks >= least_released_blocks && entry.dropped_blocks == 0 &&
      spans_the_run(entry.first, entry.last_high, now) && grows_to(entry.most_blocks)) {
    holding.released_bytes = minus_or_zero(entry.bytes_at_most, entry.bytes);
    holding.released_blocks = entry.most_blocks - entry.blocks;
  }
  return holding;
}

void SiteHoldings::note_shutdown(Moment now) noexcept {
  const Guard guard{lock_};
  if (std::exchange(is_shut_down_, true)) return;
  for (std::size_t site = 0; site < entries_.size(); ++site) {
    for (Entry& entry : entries_[site]) {
      entry.at_shutdown = holding_of(static_cast<SiteId>(site), entry, now, true);
    }
  }
}

std::vector<Holding> SiteHoldings::holdings(Moment now) const {
  const Guard guard{lock_};
  std::vector<Holding> all;
  for (std::size_t site = 0; site < entries_.size(); ++site) {
    for (const Entry& entry : entries_[site]) {
      if (entry.blocks + entry.dropped_blocks == 0) continue;
      all.push_back(holding_of(static_cast<SiteId>(site), entry, now, false));
    }
  }
  return all;
}

// A buffer that a program keeps in a global, and that its destructor frees, is no leak.
std::vector<Holding> SiteHoldings::final_holdings(Moment now) const {
  const Guard guard{lock_};
  std::vector<Holding> all;
  for (std::size_t site = 0; site < entries_.size(); ++site) {
    for (const Entry& entry : entries_[site]) {
      Holding holding = holding_of(static_cast<SiteId>(site), entry, now, true);
      if (const std::optional<Holding>& before = entry.at_shutdown) {
        holding.growing = before->growing;
        holding.seconds = before->seconds;
        holding.released_bytes = before->released_bytes;
        holding.released_blocks = before->released_blocks;
        if (before->growing || traits_of(entry.where.kind).is_nested()) {
          holding.shutdown_bytes = minus_or_zero(before->bytes + before->dropped_bytes,
                                                 entry.bytes + entry.dropped_bytes);
          holding.shutdown_blocks = minus_or_zero(before->blocks + before->dropped_blocks,
                                                  entry.blocks + entry.dropped_blocks);
        }
      }
      if (!is_empty(holding)) all.push_back(holding);
    }
  }
  return all;
}

std::vector<Holding> SiteHoldings::at_peak(Where where) const {
  const Guard guard{lock_};
  const auto found = peaks_.find(where);
  return found != peaks_.end() ? found->second : std::vector<Holding>{};
}

std::vector<Holding> SiteHoldings::at_card_peak(int device) const {
  const Guard guard{lock_};
  const auto found = card_peaks_.find(device);
  return found != card_peaks_.end() ? found->second : std::vector<Holding>{};
}

}  // namespace cudapool
