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

// One line of Python may make both tensors and modules.
using Holder = std::pair<SiteId, Kind>;

// Who holds how much, now and at the peak of their sum.
class SiteShares {
 public:
  void add(Holder holder, Bytes bytes);
  void remove(Holder holder, Bytes bytes);
  [[nodiscard]] std::map<Holder, Share> at_peak() const;

 private:
  struct Entry {
    Share now;
    Share at_peak;
    bool changed = false;
  };
  Entry& change(Holder holder);

  std::map<Holder, Entry> entries_;
  std::vector<Entry*> changed_;  // since the peak, so that a new one costs O(1) for each call
  Bytes total_ = 0;
  Bytes peak_ = 0;
};

// Streams, graphs and modules lie outside the memory that is reserved from the driver.
constexpr bool counts_as_live(Kind kind) {
  return !traits_of(kind).measured || traits_of(kind).is_nested();
}

// A block that the program did not free itself.
struct LeftBlock {
  Box box;
  Kind kind = Kind::device;
  bool is_drawn = true;  // it has a place in the address space
  bool freed_at_shutdown = false;
};

// Tensors count in place of the blocks that they lie in.
struct SpaceHistory {
  Levels<Level> levels;
  Levels<CardLevel> card;  // empty unless the space is a GPU's
  SiteShares sites;
  Sketch chunks;
  Sketch stranded;
  Sketch freed;
  std::vector<LeftBlock> left;
  // Chunks lie far apart, so the page packs them as a card would.
  CardModel layout{Bytes{1} << 61U, CardModel::page_bytes};
  Bytes height = 0;
};

class History final : public ReplayObserver {
 public:
  // How far each range was ever mapped, by its start.
  using Extents = std::map<Address, Bytes>;

  // A range is drawn in one piece, so the picture is right only if `extents` are those of an
  // earlier replay of the same.
  explicit History(const TraceFacts& facts, Extents extents = {})
      : facts_{facts}, extents_{std::move(extents)} {}

  void reached(const Event& event) override;
  void acquired(const Reservation& reservation) override;
  void returned(const Reservation& reservation) override;
  void placed(const Event& allocation, Address address) override;
  void removed(const Event& end, Address address) override;
  void counted(const Event& allocation) override;
  void uncounted(const Event& end) override;
  void held(int device, const CardLevel& level) override;
  // Ends all that is still open. Call it once, after the replay.
  void finish();

  [[nodiscard]] const Extents& extents() const { return extents_; }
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
    SpaceHistory* space = nullptr;  // null while no block has this number
    OpenChunk* chunk = nullptr;     // null for a measured kind
    LeftBlock block;
    bool is_cache = false;
    bool predates_shutdown = true;
    OpenChunk* last_handle = nullptr;  // if it reaches past its first
  };

  [[nodiscard]] Box ended(Box box) const;
  Bytes place_for(SpaceHistory& space, const Reservation& reservation);
  void end_stranding(OpenChunk& chunk) const;
  void strand(OpenChunk& chunk, Bytes covered) const;
  void open(const Event& allocation, OpenBlock block);
  OpenBlock close(const Event& end);
  void leave(const OpenBlock& block, bool was_freed) const;

  const TraceFacts& facts_;
  Extents extents_;
  std::map<Address, Bytes> range_places_;
  bool is_shut_down_ = false;
  // The cache's blocks, by GPU and the program's address, with their places on the page.
  std::map<std::pair<int, Address>, Box> segments_;
  std::int64_t now_us_ = 0;
  std::map<Space, SpaceHistory> spaces_;
  std::map<Address, OpenChunk> chunks_;
  std::vector<OpenBlock> blocks_;
};

}  // namespace cudapool
