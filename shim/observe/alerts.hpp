// What can't wait for the exit report: the early warning, post-mortems, spills and bad frees.
#pragma once

#include <pthread.h>

#include "profile/ledger/ledger.hpp"
#include "profile/sites/trend.hpp"
#include "profile/verdicts/throttle.hpp"
#include "shim/observe/stacks.hpp"

namespace cudapool {

// Each alert goes to stderr at once, unless CUDAPOOL_REPORT is off, and into later reports.
class Alerts {
 public:
  Alerts(Allocator& allocator, CallStacks& stacks, Ledger& ledger,
         std::function<void()> save_report);

  // After live bytes have risen. It is cheap unless they have risen notably since the last look.
  void check_room(Device& device) noexcept {
    if (live_on(device) >= next_check_[slot_of(device)].load(std::memory_order_relaxed))
      look_at_room(device);
  }
  void check_parts(Device& device, const Parts& parts) noexcept;
  void tick();

  // A site of none stands for the caller's.
  void failed(const Source& source, Bytes bytes, SiteId site) noexcept;
  // A framework catches some of its failures, and then makes a tensor at the same site at once.
  // So the report files get this post-mortem now, and stderr when it is clear that it didn't.
  void tensor_failed(const Source& source, Bytes bytes, SiteId site) noexcept;
  void tensor_made(SiteId site) noexcept {
    if (unsettled_thread_.load(std::memory_order_relaxed) == pthread_self()) [[unlikely]] {
      settle_failure(site == unsettled_site_.load());
    }
  }
  void settle_failure() noexcept { settle_failure(false); }
  void spilled(const Source& source, Bytes bytes, SiteId site) noexcept;
  static void refused_reserve(const Device& device, Bytes bytes) noexcept;
  // The driver has called the pointer invalid.
  void refused_free(Address address) noexcept;
  // A copy or a memset from that address leaves its block.
  void refused_copy(Address address) noexcept;

  void add_to(Findings& report);

 private:
  static constexpr std::size_t most_gpus = 64;

  struct Watched {
    Trend trend;
    bool warned = false;
    bool warned_of_limit = false;
    bool warned_of_unexplained = false;
  };
  struct Unsettled {
    PostMortem failure;
    const Source* source = nullptr;
    std::int64_t when_ms = 0;
  };
  struct Refusal {
    SiteId allocated_at = SiteId::none;
    std::uint64_t count = 0;
    bool is_copy = false;
  };
  using RefusalKey = std::pair<SiteId, std::string_view>;

  static std::size_t slot_of(const Device& device) {
    return static_cast<std::size_t>(device.ordinal()) % most_gpus;
  }
  static Bytes live_on(Device& device) { return live_in(device, tightest(device)); }
  // The card, or the limit if that runs out first.
  static Memory tightest(Device& device) {
    const Budget& budget = device.budget();
    return memory_of(device, Kind::device, budget.capacity() == budget.limit());
  }
  void look_at_room(Device& device) noexcept;
  void follow_trends();
  bool is_worth_telling(const Source& source, std::int64_t now_ms);
  void settle(bool has_recovered);
  PostMortem examine(const Source& source, Bytes bytes, SiteId site);
  void tell_of(const PostMortem& failure) const;
  void settle_failure(bool has_recovered) noexcept;
  Bytes room_on(Device& device);
  Occupancy occupancy_on(Device& device);
  void warn(Device& device, const Occupancy& occupancy, const std::optional<Rise>& rise);
  void note_refusal(std::string_view problem, Refusal refusal);
  BadCall described(const RefusalKey& key, const Refusal& refusal);
  SiteId own_site();
  void tell(const std::string& lines) const;

  Allocator& allocator_;
  CallStacks& stacks_;
  Ledger& ledger_;
  const std::function<void()> save_report_;
  std::array<std::atomic<Bytes>, most_gpus> next_check_{};

  std::atomic<pthread_t> unsettled_thread_{0};
  std::atomic<SiteId> unsettled_site_{SiteId::none};

  std::atomic<bool> has_spilled_{false};
  std::mutex mutex_;  // a leaf
  std::optional<Unsettled> unsettled_;
  std::map<int, Watched> watched_;
  std::vector<std::string> warnings_;
  Throttle throttle_;
  std::optional<PostMortem> last_failure_;
  std::map<RefusalKey, Refusal> refusals_;
};

}  // namespace cudapool
