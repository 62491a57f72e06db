// What each call site holds. Only blocks that have a site are entered. The others are known by
// their bytes alone, and appear as a holding with no site and no blocks if those keep growing.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "allocator/base/spin_lock.hpp"
#include "profile/findings/frame.hpp"
#include "profile/findings/kinds.hpp"
#include "profile/sites/floor.hpp"

namespace cudapool {

// One kind of memory on one GPU.
struct Where {
  int device = 0;
  Kind kind = Kind::device;

  auto operator<=>(const Where&) const = default;
};

struct Holding {
  SiteId site = SiteId::none;
  Where where;
  Bytes bytes = 0;  // live
  std::uint64_t blocks = 0;
  Bytes dropped_bytes = 0;
  std::uint64_t dropped_blocks = 0;
  bool growing = false;
  bool may_be_growing = false;  // it rose as a leak does, but one pass over a model would too
  // These five describe the rise of a site that is growing.
  bool in_cycles = false;
  bool is_still_rising = false;
  Bytes risen_bytes = 0;
  double seconds = 0;
  Bytes step_bytes = 0;      // its last block, or a mean step
  bool frees_often = false;  // the whole process does, which no cache above the pool would
  // These two are what an interpreter's shutdown has freed since, and still counts.
  Bytes shutdown_bytes = 0;
  std::uint64_t shutdown_blocks = 0;
  // If the site grew until the program's very end, and only then fell: what it fell by.
  Bytes released_bytes = 0;
  std::uint64_t released_blocks = 0;
};

// Any thread may call it. Its lock is a leaf: it may be called under an arena's.
class SiteHoldings {
 public:
  // Changes nothing if it throws. `live` is all that is live there, with this block.
  void allocated(SiteId site, Where where, Bytes bytes, Scope scope, Bytes live, Moment now);
  // Samples the blocks that have no site.
  void note_live(Where where, Bytes live, Moment now);
  void freed(SiteId site, Where where, Bytes bytes) noexcept;
  // The block ended with its context.
  void dropped(SiteId site, Where where, Bytes bytes) noexcept;
  // The block lies in host memory, in whole or in part. It stays in the sum after its free.
  void spilled(SiteId site, Where where, Bytes bytes);
  // Remembers what each site holds there now, in place of an earlier peak.
  void note_peak(Where where) noexcept;
  // That takes a pass over the sites, which as many frees since the tensors' last peak pay for.
  [[nodiscard]] bool can_afford_peak() const noexcept;
  // The same for every kind on a card, at the peak of their sum.
  void note_card_peak(int device) noexcept;
  // An interpreter is about to free all that its program kept. Only the first call counts.
  void note_shutdown(Moment now);

  [[nodiscard]] std::vector<Holding> holdings(Moment now) const;
  [[nodiscard]] std::vector<Holding> still_rising(Moment now) const;
  // As the program left them: before a shutdown, and with what it released at its very end.
  [[nodiscard]] std::vector<Holding> final_holdings(Moment now) const;
  [[nodiscard]] std::vector<Holding> at_peak(Where where) const;
  [[nodiscard]] std::vector<Holding> at_card_peak(int device) const;
  [[nodiscard]] std::vector<Holding> spilled_from(int device) const;

 private:
  struct Entry {
    Where where;
    Bytes bytes = 0;
    std::uint64_t blocks = 0;
    Bytes dropped_bytes = 0;
    std::uint64_t dropped_blocks = 0;
    Bytes traced_bytes = 0;  // in the entry for no site: what all the others there hold
    Bytes last_bytes = 0;    // of its last block
    Pile after_last;
    std::optional<Milestone>
        emptied;  // when it let go of most of its floor, if since its last block
    Floor floor;
    Scope scope = Scope::outside;
    std::optional<Holding> at_shutdown;
  };

  Entry* find(SiteId site, Where where) noexcept HOLDING(lock_);
  Entry& entry_for(SiteId site, Where where) HOLDING(lock_);
  void sample_untraced(Entry& untraced, Bytes live) noexcept HOLDING(lock_);
  Entry* take_out(SiteId site, Where where, Bytes bytes) noexcept HOLDING(lock_);
  [[nodiscard]] Milestone progress_at(Moment now) const HOLDING(lock_);
  [[nodiscard]] bool frees_often() const HOLDING(lock_);
  void add_growth(Holding& holding, const Entry& entry, const Milestone& now) const HOLDING(lock_);
  void add_release(Holding& holding, const Entry& entry, const Milestone& now) const HOLDING(lock_);
  [[nodiscard]] Holding holding_of(SiteId site, const Entry& entry, Moment now, bool at_end) const
      HOLDING(lock_);
  template <typename Wanted>
  void copy_live(std::vector<Holding>& into, const Wanted& wanted) const HOLDING(lock_);

  mutable SpinLock lock_;
  std::vector<std::vector<Entry>> entries_ GUARDED_BY(lock_);  // by site
  Loops loops_ GUARDED_BY(lock_);
  // Of the pools' blocks: all, and those that came straight after a free.
  std::uint64_t allocations_ GUARDED_BY(lock_) = 0;
  std::uint64_t reuses_ GUARDED_BY(lock_) = 0;
  bool has_just_freed_ GUARDED_BY(lock_) = false;
  std::map<Where, std::vector<Holding>> peaks_ GUARDED_BY(lock_);
  std::map<int, std::vector<Holding>> card_peaks_ GUARDED_BY(lock_);
  std::map<std::pair<Where, SiteId>, Holding> spills_ GUARDED_BY(lock_);
  bool is_shut_down_ GUARDED_BY(lock_) = false;
  std::uint64_t frees_at_peak_ GUARDED_BY(lock_) = 0;
};

}  // namespace cudapool
