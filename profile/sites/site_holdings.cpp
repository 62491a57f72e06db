#include "profile/sites/site_holdings.hpp"

#include <algorithm>
#include <utility>

namespace cudapool {
namespace {

// Even at the very end of a program, a set-up loop makes no more of them than this.
bool is_more_than_a_few(const Holding& holding) {
  return holding.blocks + holding.dropped_blocks > 64 ||
         holding.bytes + holding.dropped_bytes >= 64_MiB;
}

bool can_grow(const Holding& holding) {
  const Leaks leaks = label_of(holding.where.kind).leaks;
  return leaks == Leaks::if_kept || (leaks == Leaks::if_growing && is_more_than_a_few(holding));
}

bool is_empty(const Holding& holding) {
  return !holding.growing && holding.blocks + holding.dropped_blocks + holding.shutdown_blocks +
                                     holding.released_blocks ==
                                 0;
}

void describe_rise(Holding& holding, const Rise& rise) {
  holding.in_cycles = rise.in_cycles;
  holding.risen_bytes = rise.gain.bytes;
  holding.seconds = static_cast<double>(rise.last.ms - rise.first.ms) / 1000;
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
  loops_.expect(site);
  Entry& entry = entries_[index].emplace_back();
  entry.where = where;
  return entry;
}

[[gnu::hot]] void SiteHoldings::allocated(SiteId site, Where where, Bytes bytes, Scope scope,
                                          Bytes live, Moment now) {
  const Guard guard{lock_};
  Entry& entry = entry_for(site, where);
  Entry& untraced = entry_for(SiteId::none, where);
  loops_.reach(now);
  loops_.allocated(site, scope, traits_of(where.kind).is_nested());
  // The end of a context is not the site letting go.
  if (entry.dropped_blocks != 0 && entry.blocks == 0) entry.floor = {};
  entry.floor.note({entry.bytes, entry.blocks}, loops_);
  entry.after_last = {entry.bytes += bytes, ++entry.blocks};
  entry.last_bytes = bytes;
  entry.emptied.reset();
  entry.scope = scope;
  untraced.traced_bytes += bytes;
  sample_untraced(untraced, live);
  if (!is_pool_kind(where.kind)) return;
  ++allocations_;
  if (std::exchange(has_just_freed_, false)) ++reuses_;
}

void SiteHoldings::note_live(Where where, Bytes live, Moment now) {
  const Guard guard{lock_};
  loops_.reach(now);
  sample_untraced(entry_for(SiteId::none, where), live);
}

// Mapped memory with no site may be a framework's cache.
[[gnu::hot]] void SiteHoldings::sample_untraced(Entry& untraced, Bytes live) noexcept {
  if (!leaks_if_kept(untraced.where.kind) || traits_of(untraced.where.kind).self_mapped) return;
  untraced.bytes = minus_or_zero(live, untraced.traced_bytes);
  untraced.floor.note({untraced.bytes}, loops_);
}

SiteHoldings::Entry* SiteHoldings::take_out(SiteId site, Where where, Bytes bytes) noexcept {
  Entry* entry = find(site, where);
  if (entry == nullptr) return nullptr;
  entry->bytes = minus_or_zero(entry->bytes, bytes);
  entry->blocks = minus_or_zero(entry->blocks, 1);
  if (Entry* untraced = find(SiteId::none, where); untraced != nullptr)
    untraced->traced_bytes = minus_or_zero(untraced->traced_bytes, bytes);
  loops_.freed(site, traits_of(where.kind).is_nested());
  return entry;
}

[[gnu::hot, gnu::flatten]] void SiteHoldings::freed(SiteId site, Where where,
                                                    Bytes bytes) noexcept {
  const Guard guard{lock_};
  Entry* entry = take_out(site, where, bytes);
  if (entry != nullptr && !entry->emptied && entry->bytes < entry->floor.top().bytes / 2)
    entry->emptied = loops_.progress();
  has_just_freed_ = has_just_freed_ || is_pool_kind(where.kind);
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
      into.back().frees_often = frees_often();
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

bool SiteHoldings::can_afford_peak() const noexcept {
  const Guard guard{lock_};
  return loops_.progress().frees - frees_at_peak_ >= entries_.size();
}

void SiteHoldings::note_peak(Where where) noexcept try {
  const Guard guard{lock_};
  if (traits_of(where.kind).is_nested()) frees_at_peak_ = loops_.progress().frees;
  copy_live(peaks_[where], [&](Where other) { return other == where; });
} catch (const std::bad_alloc&) {
  const Guard guard{lock_};
  peaks_.erase(where);
}

Milestone SiteHoldings::progress_at(Moment now) const {
  Milestone progress = loops_.progress();
  progress.calls = std::max(progress.calls, now.calls + now.work);
  progress.ms = std::max(progress.ms, now.ms);
  return progress;
}

// A cache frees seldom, and then many blocks at once.
bool SiteHoldings::frees_often() const {
  constexpr std::uint64_t least_share = 8;
  return reuses_ > 2 && reuses_ >= allocations_ / least_share;
}

void SiteHoldings::add_growth(Holding& holding, const Entry& entry, const Milestone& now) const {
  // A reset ends the growth of what is live, but doesn't mend the leak.
  const Pile held = entry.blocks >= entry.dropped_blocks
                        ? Pile{entry.bytes, entry.blocks}
                        : Pile{entry.dropped_bytes, entry.dropped_blocks};
  const std::optional<Rise> rise = entry.floor.rise(held, loops_);
  if (!rise || !can_grow(holding)) return;
  // A model's state may become longer, as a cache of attention does with each token.
  if (entry.scope != Scope::outside && rise->gain.blocks < rise->rounds / 2) return;
  // Programs use their streams, graphs and modules for hours, so only work shows a set-up's end.
  Milestone sequel = now;
  if (!leaks_if_kept(entry.where.kind)) sequel.ms = rise->last.ms;
  if (!rise->stands(sequel)) return;
  if (traits_of(entry.where.kind).is_nested() && !rise->outlasts_a_pass()) {
    holding.may_be_growing = entry.scope == Scope::outside && rise->in_cycles;
    return;
  }
  holding.growing = true;
  holding.is_still_rising = rise->is_recent(sequel);
  holding.step_bytes = entry.blocks != 0 ? entry.last_bytes : rise->gain.bytes / rise->rounds;
  describe_rise(holding, *rise);
}

// A list in a local variable is freed when the program's last function returns. Results that are
// gathered late in the run and then dropped are no leak.
void SiteHoldings::add_release(Holding& holding, const Entry& entry, const Milestone& now) const {
  constexpr std::uint64_t least_blocks = 15;
  constexpr std::uint64_t few_calls = 32;
  // The last census and the shutdown of a large Python program take some seconds.
  constexpr std::int64_t least_rest_ms = 10'000;
  if (!entry.emptied || entry.dropped_blocks != 0 || !leaks_if_kept(entry.where.kind)) return;
  // One that keeps a good part has chosen what it needs.
  if (entry.blocks > entry.after_last.blocks / 8) return;
  const Milestone& emptied = *entry.emptied;
  const std::optional<Rise> rise = entry.floor.rise(entry.after_last, loops_);
  if (!rise || rise->gain.blocks < least_blocks || !rise->stands(emptied)) return;
  if (traits_of(entry.where.kind).is_nested() && !rise->outlasts_a_pass()) return;
  const Milestone& first = rise->first;
  if (first.calls > now.calls / 2 ||
      now.calls - emptied.calls > few_calls + (emptied.calls - first.calls) / 4 ||
      now.ms - emptied.ms > std::max(least_rest_ms, emptied.ms - first.ms))
    return;
  holding.released_bytes = entry.after_last.bytes - entry.bytes;
  holding.released_blocks = entry.after_last.blocks - entry.blocks;
  describe_rise(holding, *rise);
}

Holding SiteHoldings::holding_of(SiteId site, const Entry& entry, Moment now, bool at_end) const {
  Holding holding{site,         entry.where,         entry.bytes,
                  entry.blocks, entry.dropped_bytes, entry.dropped_blocks};
  holding.frees_often = frees_often();
  add_growth(holding, entry, progress_at(now));
  if (at_end && !holding.growing) add_release(holding, entry, progress_at(now));
  return holding;
}

void SiteHoldings::note_shutdown(Moment now) {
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
      if (entry.bytes + entry.blocks + entry.dropped_blocks == 0) continue;
      const Holding holding = holding_of(static_cast<SiteId>(site), entry, now, false);
      if (!is_empty(holding)) all.push_back(holding);
    }
  }
  return all;
}

std::vector<Holding> SiteHoldings::still_rising(Moment now) const {
  std::vector<Holding> all = holdings(now);
  std::erase_if(all, [](const Holding& holding) { return !holding.is_still_rising; });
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
        holding.in_cycles = before->in_cycles;
        holding.risen_bytes = before->risen_bytes;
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
