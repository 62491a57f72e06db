// What the page shows of a replay, gathered in memory that follows the live blocks.
#pragma once

#include <optional>

#include "tools/export/space.hpp"
#include "tools/page/levels.hpp"
#include "tools/page/sketch.hpp"
#include "tools/replay/card_model.hpp"
#include "tools/replay/replay.hpp"

namespace cudapool {

struct Share {
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
};

// Who holds how much, now and at the peak of their sum.
class SiteShares {
 public:
  void add(SiteId site, Bytes bytes);
  void remove(SiteId site, Bytes bytes);
  [[nodiscard]] std::map<SiteId, Share> at_peak() const;

 private:
  struct Entry {
    Share now;
    Share at_peak;
    bool changed = false;
  };
  Entry& change(SiteId site);

  std::unordered_map<SiteId, Entry> entries_;
  std::vector<Entry*> changed_;  // since the peak, so that a new one costs O(1) for each call
  Bytes total_ = 0;
  Bytes peak_ = 0;
};

struct SpaceHistory {
  Levels levels;
  SiteShares sites;
  Sketch chunks;
  Sketch stranded;
  Sketch freed;
  std::vector<Box> never_freed;
  // Chunks lie far apart, so the page packs them as a card would.
  CardModel layout{Bytes{1} << 61U, CardModel::page_bytes};
  Bytes height = 0;
};

class History final : public ReplayObserver {
 public:
  void reached(const Event& event) override;
  void acquired(const Reservation& reservation) override;
  void returned(const Reservation& reservation) override;
  void placed(const Event& allocation, Address address) override;
  void removed(const Event& end, Address address) override;
  // Ends all that is still open. Call it once, after the replay.
  void finish();

  [[nodiscard]] std::int64_t now_us() const { return now_us_; }
  [[nodiscard]] const std::map<Space, SpaceHistory>& spaces() const { return spaces_; }

 private:
  struct OpenChunk {
    SpaceHistory* space = nullptr;
    Box box;
    Box stranded;  // what its live blocks pin
    std::uint64_t live_blocks = 0;
  };
  struct OpenBlock {
    OpenChunk* chunk = nullptr;  // null while no block has this number
    Box box;
  };

  [[nodiscard]] Box ended(Box box) const;
  void end_stranding(OpenChunk& chunk) const;

  std::int64_t now_us_ = 0;
  std::map<Space, SpaceHistory> spaces_;
  std::map<Address, OpenChunk> chunks_;
  std::vector<OpenBlock> blocks_;
};

}  // namespace cudapool
