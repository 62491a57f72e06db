#include "report/diagnosis/site_ledger.hpp"

namespace cudapool {
namespace {

// A program may use its streams, graphs and modules for hours with no allocation call, so its work
// is what shows that it has stopped making them. A pause shows nothing.
Moment on_clock_of(Kind kind, Moment now) {
  return traits_of(kind).leaks == Leaks::if_kept ? now : Moment{now.calls + now.work};
}

// Even at the very end of a program, a set-up loop makes no more of them than this.
bool is_more_than_a_few(const Holding& holding) {
  return holding.blocks + holding.dropped_blocks > 64 ||
         holding.bytes + holding.dropped_bytes >= 64_MiB;
}

bool can_grow(const Holding& holding) {
  const Leaks leaks = traits_of(holding.where.kind).leaks;
  return leaks == Leaks::if_kept || (leaks == Leaks::if_growing && is_more_than_a_few(holding));
}

}  // namespace

void SiteLedger::allocated(SiteId site, Where where, Bytes bytes, Moment now) {
  const std::lock_guard guard{mutex_};
  Entry& entry = entries_[{site, where}];
  if (entry.holding.site == SiteId::none) entry.since_ms = now.ms;
  entry.holding.site = site;
  entry.holding.where = where;
  entry.holding.bytes += bytes;
  entry.climb.note(++entry.holding.blocks, on_clock_of(where.kind, now), frees_);
}

Holding* SiteLedger::take_out(SiteId site, Where where, Bytes bytes) noexcept {
  const auto found = entries_.find({site, where});
  if (found == entries_.end()) return nullptr;
  Holding& holding = found->second.holding;
  holding.bytes = minus_or_zero(holding.bytes, bytes);
  holding.blocks = minus_or_zero(holding.blocks, 1);
  return &holding;
}

void SiteLedger::freed(SiteId site, Where where, Bytes bytes) noexcept {
  const std::lock_guard guard{mutex_};
  take_out(site, where, bytes);
  ++frees_;
}

void SiteLedger::dropped(SiteId site, Where where, Bytes bytes) noexcept {
  const std::lock_guard guard{mutex_};
  if (Holding* holding = take_out(site, where, bytes); holding != nullptr) {
    holding->dropped_bytes += bytes;
    ++holding->dropped_blocks;
  }
}

template <typename Wanted>
void SiteLedger::copy_live(std::vector<Holding>& into, const Wanted& wanted) const {
  into.clear();
  for (const auto& entry : entries_) {
    const Holding& now = entry.second.holding;
    if (now.blocks != 0 && wanted(now.where)) {
      into.push_back({now.site, now.where, now.bytes, now.blocks});
    }
  }
}

void SiteLedger::note_card_peak(int device) noexcept try {
  const std::lock_guard guard{mutex_};
  copy_live(card_peaks_[device],
            [&](Where where) { return where.device == device && traits_of(where.kind).on_card(); });
} catch (const std::bad_alloc&) {
  const std::lock_guard guard{mutex_};
  card_peaks_.erase(device);
}

void SiteLedger::note_peak(Where where) noexcept try {
  const std::lock_guard guard{mutex_};
  copy_live(peaks_[where], [&](Where other) { return other == where; });
} catch (const std::bad_alloc&) {
  const std::lock_guard guard{mutex_};
  peaks_.erase(where);
}

std::vector<Holding> SiteLedger::holdings(Moment now) const {
  const std::lock_guard guard{mutex_};
  std::vector<Holding> all;
  for (const auto& entry : entries_) {
    Holding holding = entry.second.holding;
    if (holding.blocks + holding.dropped_blocks == 0) continue;
    // A reset ends the growth of what is live, but doesn't mend the leak.
    const Climb& climb = entry.second.climb;
    holding.growing =
        can_grow(holding) && climb.growing(std::max(holding.blocks, holding.dropped_blocks),
                                           on_clock_of(holding.where.kind, now));
    holding.in_cycles = climb.in_cycles();
    holding.seconds = static_cast<double>(now.ms - entry.second.since_ms) / 1000;
    all.push_back(holding);
  }
  return all;
}

std::vector<Holding> SiteLedger::at_peak(Where where) const {
  const std::lock_guard guard{mutex_};
  const auto found = peaks_.find(where);
  return found != peaks_.end() ? found->second : std::vector<Holding>{};
}

std::vector<Holding> SiteLedger::at_card_peak(int device) const {
  const std::lock_guard guard{mutex_};
  const auto found = card_peaks_.find(device);
  return found != card_peaks_.end() ? found->second : std::vector<Holding>{};
}

}  // namespace cudapool
