// What can't wait for the exit report: the early warning, post-mortems, spills and bad frees.
#pragma once

#include <pthread.h>

#include "allocator/pool/allocator.hpp"
#include "profile/findings/parts.hpp"
#include "profile/sites/trend.hpp"
#include "profile/verdicts/occupancy.hpp"
#include "profile/verdicts/spill_sites.hpp"
#include "profile/verdicts/throttle.hpp"
#include "shim/observe/stacks.hpp"

namespace cudapool {

// Each alert goes to stderr at once, unless CUDAPOOL_REPORT is off, and into later reports.
class Alerts {
 public:
  Alerts(Allocator& allocator, CallStacks& stacks, const SiteHoldings& ledger,
         std::function<void()> save_report);

  // Whether live bytes have risen enough for another check_room. Cheap.
  [[nodiscard]] bool is_due(const Source& source) const noexcept {
    Device& device = source.device;
    return live_on(device) >= next_check_[slot_of(device)].load(std::memory_order_relaxed);
  }
  void check_room(Device& device, Moment now) noexcept;
  void check_parts(Device& device, const Parts& parts) noexcept;
  void tick(Moment now);

  // A site of none stands for the caller's.
  void failed(const Source& source, Bytes bytes, SiteId site, Moment now) noexcept;
  // PyTorch itself catches some of its failures, and then makes a tensor at the same site at once.
  // So the report files get this post-mortem now, and stderr when it is clear that it didn't.
  void tensor_failed(const Source& source, Bytes bytes, SiteId site, Moment now) noexcept;
  void tensor_made(SiteId site) noexcept {
    if (unsettled_thread_.load(std::memory_order_relaxed) == pthread_self()) [[unlikely]] {
      settle_failure(site == unsettled_site_.load());
    }
  }
  void settle_failure() noexcept { settle_failure(false); }
  void spilled(const Source& source, Bytes bytes, SiteId site) noexcept;
  void refused_free(Address address) noexcept;
  void refused_copy(Address address) noexcept;

  void add_to(Report& report);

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
    Moment when;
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
  void follow_trends(Moment now);
  bool is_worth_telling(const Source& source, Moment now);
  void settle(bool has_recovered);
  PostMortem examine(const Source& source, Bytes bytes, SiteId site, Moment now);
  void tell_of(const PostMortem& failure) const;
  void settle_failure(bool has_recovered) noexcept;
  Bytes room_on(Device& device);
  Occupancy occupancy_on(Device& device, Moment now);
  void warn(Device& device, const Occupancy& occupancy, const std::optional<Rise>& rise);
  void note_refusal(std::string_view problem, Refusal refusal);
  BadCall described(const RefusalKey& key, const Refusal& refusal);
  SiteId own_site();
  void tell(const std::string& lines) const;

  Allocator& allocator_;
  CallStacks& stacks_;
  const SiteHoldings& ledger_;
  const std::function<void()> save_report_;
  std::array<std::atomic<Bytes>, most_gpus> next_check_{};

  std::atomic<pthread_t> unsettled_thread_{0};
  std::atomic<SiteId> unsettled_site_{SiteId::none};

  SpillSites spills_;
  std::mutex mutex_;  // a leaf
  std::optional<Unsettled> unsettled_;
  std::map<int, Watched> watched_;
  std::vector<std::string> warnings_;
  Throttle throttle_;
  std::optional<PostMortem> last_failure_;
  std::map<RefusalKey, Refusal> refusals_;
};

}  // namespace cudapool
