// What each call site holds. Only blocks that have a site are entered.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "allocator/base/spin_lock.hpp"
#include "profile/findings/frame.hpp"
#include "profile/findings/kinds.hpp"
#include "profile/sites/climb.hpp"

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
  bool in_cycles = false;
  double seconds = 0;  // since the site's first block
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
  // Changes nothing if it throws. `now` gives the Moment, which is seldom needed.
  template <typename Now>
  void allocated(SiteId site, Where where, Bytes bytes, const Now& now) {
    const Guard guard{lock_};
    Entry& entry = entry_for(site, where);
    entry.bytes += bytes;
    if (++entry.blocks > entry.most_blocks) [[unlikely]] {
      note_high(entry, now());
    }
  }
  void freed(SiteId site, Where where, Bytes bytes) noexcept;
  // The block ended with its context.
  void dropped(SiteId site, Where where, Bytes bytes) noexcept;
  // The block lies in host memory, in whole or in part. It stays in the sum after its free.
  void spilled(SiteId site, Where where, Bytes bytes);
  // Remembers what each site holds there now, in place of an earlier peak.
  void note_peak(Where where) noexcept;
  // The same for every kind on a card, at the peak of their sum.
  void note_card_peak(int device) noexcept;
  // An interpreter is about to free all that its program kept. Only the first call counts.
  void note_shutdown(Moment now) noexcept;

  [[nodiscard]] std::vector<Holding> holdings(Moment now) const;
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
    std::uint64_t most_blocks = 0;
    Bytes bytes_at_most = 0;
    Bytes dropped_bytes = 0;
    std::uint64_t dropped_blocks = 0;
    Moment first;
    Moment last_high;
    Climb climb;
    std::optional<Holding> at_shutdown;
  };

  Entry* find(SiteId site, Where where) noexcept HOLDING(lock_);
  Entry& entry_for(SiteId site, Where where) HOLDING(lock_);
  void note_high(Entry& entry, Moment now) const noexcept HOLDING(lock_);
  Entry* take_out(SiteId site, Where where, Bytes bytes) noexcept HOLDING(lock_);
  static Holding holding_of(SiteId site, const Entry& entry, Moment now, bool at_end);
  template <typename Wanted>
  void copy_live(std::vector<Holding>& into, const Wanted& wanted) const HOLDING(lock_);

  mutable SpinLock lock_;
  std::vector<std::vector<Entry>> entries_ GUARDED_BY(lock_);  // by site
  std::uint64_t frees_ GUARDED_BY(lock_) = 0;
  std::map<Where, std::vector<Holding>> peaks_ GUARDED_BY(lock_);
  std::map<int, std::vector<Holding>> card_peaks_ GUARDED_BY(lock_);
  std::map<std::pair<Where, SiteId>, Holding> spills_ GUARDED_BY(lock_);
  bool is_shut_down_ GUARDED_BY(lock_) = false;
};

}  // namespace cudapool
