// What each call site holds. Only blocks that have a site are entered.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "allocator/heap/block.hpp"
#include "allocator/upstream/kind.hpp"
#include "report/diagnosis/climb.hpp"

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
};

// Any thread may call it. Its lock is a leaf: it may be called under an arena's.
class SiteLedger {
 public:
  // Changes nothing if it throws.
  void allocated(SiteId site, Where where, Bytes bytes, Moment now);
  void freed(SiteId site, Where where, Bytes bytes) noexcept;
  // The block ended with its context.
  void dropped(SiteId site, Where where, Bytes bytes) noexcept;
  // Remembers what each site holds there now, in place of an earlier peak.
  void note_peak(Where where) noexcept;
  // The same for every kind on a card, at the peak of their sum.
  void note_card_peak(int device) noexcept;

  [[nodiscard]] std::vector<Holding> holdings(Moment now) const;
  [[nodiscard]] std::vector<Holding> at_peak(Where where) const;
  [[nodiscard]] std::vector<Holding> at_card_peak(int device) const;

 private:
  struct Entry {
    Holding holding;
    Climb climb;
    std::int64_t since_ms = 0;
  };
  template <typename Wanted>
  void copy_live(std::vector<Holding>& into, const Wanted& wanted) const;
  Holding* take_out(SiteId site, Where where, Bytes bytes) noexcept;

  mutable std::mutex mutex_;
  std::map<std::pair<SiteId, Where>, Entry> entries_;
  std::map<Where, std::vector<Holding>> peaks_;
  std::map<int, std::vector<Holding>> card_peaks_;
  std::uint64_t frees_ = 0;
};

}  // namespace cudapool
