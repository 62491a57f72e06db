#include "report/diagnosis/site_ledger.hpp"

namespace cudapool {

void SiteLedger::allocated(SiteId site, Where where, Bytes bytes, Moment now) {
  const std::lock_guard guard{mutex_};
  Entry& entry = entries_[{site, where}];
  entry.holding.site = site;
  entry.holding.where = where;
  entry.holding.bytes += bytes;
  entry.climb.note(++entry.holding.blocks, now, frees_);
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

void SiteLedger::note_peak(Where where) noexcept try {
  const std::lock_guard guard{mutex_};
  std::vector<Holding>& peak = peaks_[where];
  peak.clear();
  for (const auto& entry : entries_) {
    const Holding& now = entry.second.holding;
    if (now.where == where && now.blocks != 0) {
      peak.push_back({now.site, where, now.bytes, now.blocks});
    }
  }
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
    holding.growing = climb.growing(std::max(holding.blocks, holding.dropped_blocks), now);
    holding.in_cycles = climb.in_cycles();
    holding.seconds = static_cast<double>(now.ms - climb.since_ms()) / 1000;
    all.push_back(holding);
  }
  return all;
}

std::vector<Holding> SiteLedger::at_peak(Where where) const {
  const std::lock_guard guard{mutex_};
  const auto found = peaks_.find(where);
  return found != peaks_.end() ? found->second : std::vector<Holding>{};
}

}  // namespace cudapool
