// Decides when to look for growth that will fill a card, and when to warn of it.
#pragma once

#include <mutex>

#include "profile/ledger/ledger.hpp"

namespace cudapool {

// How things stood on a card that may fill. A replay can't describe the sites until its end.
struct Outlook {
  Memory memory;
  Bytes live = 0;
  Bytes room = 0;           // what the program can still allocate
  Bytes idle_in_cache = 0;  // a part of the room
  std::vector<Holding> rising;
  std::uint64_t episode = 0;  // another begins when what grew has been given back
};

struct GrowthWarning {
  std::string sentence;
  std::vector<Holding> growing;
};

// Any thread may call it, with no lock of the allocator held.
class Lookout {
 public:
  explicit Lookout(Ledger& ledger) : ledger_{ledger} {}

  // After an allocation: whether live bytes have moved notably since the last look. It is quick.
  [[nodiscard]] bool is_due(Device& device) const noexcept;
  // A leak that follows a spike sets no new peak, so from then on every allocation is of interest.
  [[nodiscard]] bool has_seen_danger() const { return has_seen_danger_.load(); }
  // At each tick: whether it is time to look for a slow leak.
  bool is_due_by_clock();

  // Nothing unless there may be cause to warn. It reads no symbols.
  std::optional<Outlook> look(Device& device, bool by_clock);
  // Warns once in each episode.
  std::optional<GrowthWarning> judge(const Outlook& outlook, const DescribeSite& describe);

 private:
  static constexpr std::size_t most_gpus = 64;

  struct Card {
    std::atomic<Bytes> look_above{0};
    std::atomic<Bytes> look_below{0};
    // When the episode first looked dangerous.
    Bytes growing_then = 0;
    Bytes live_then = 0;
    std::uint64_t episode = 1;
    std::uint64_t warned_episode = 0;
  };

  static std::size_t slot_of(int device) { return static_cast<std::size_t>(device) % most_gpus; }

  Ledger& ledger_;
  std::atomic<bool> has_seen_danger_{false};
  std::int64_t next_look_ms_ = 0;  // only the ticking thread uses it
  std::mutex mutex_;               // a leaf
  std::array<Card, most_gpus> cards_;
};

}  // namespace cudapool
