// What can't wait for the exit report: the early warning, post-mortems and bad frees.
#pragma once

#include "allocator/pool/allocator.hpp"
#include "report/diagnosis/throttle.hpp"
#include "report/diagnosis/trend.hpp"
#include "report/parts.hpp"
#include "shim/observe/stacks.hpp"

namespace cudapool {

// Each alert goes to stderr at once, unless CUDAPOOL_REPORT is off, and into later reports.
class Alerts {
 public:
  Alerts(Allocator& allocator, CallStacks& stacks, const SiteLedger& ledger,
         std::function<void()> save_report);

  // Whether live bytes have risen enough for another check_room. Cheap.
  [[nodiscard]] bool is_due(const Source& source) const noexcept {
    Device& device = source.device;
    return live_on(device) >= next_check_[slot_of(device)].load(std::memory_order_relaxed);
  }
  void check_room(Device& device, Moment now) noexcept;
  void check_parts(Device& device, const Parts& parts) noexcept;
  void follow_trends(Moment now);

  void failed(const Source& source, Bytes bytes, Moment now) noexcept;
  void refused_free(Address address) noexcept;

  void add_to(Report& report);

 private:
  static constexpr std::size_t most_gpus = 64;

  struct Watched {
    Trend trend;
    bool warned = false;
    bool warned_of_limit = false;
    bool warned_of_unexplained = false;
  };
  struct Refusal {
    SiteId allocated_at = SiteId::none;
    std::uint64_t count = 0;
  };
  using RefusalKey = std::pair<SiteId, std::string_view>;

  static std::size_t slot_of(const Device& device) {
    return static_cast<std::size_t>(device.ordinal()) % most_gpus;
  }
  static Bytes live_on(Device& device) {
    const Memory memory = memory_of(device);
    Bytes live = 0;
    for (const Kind kind : all_kinds) {
      if (memory.holds({device.ordinal(), kind})) live += device.account(kind).live();
    }
    return live;
  }
  // The limit's, if that is what runs out first.
  static Memory memory_of(Device& device) {
    const Budget& budget = device.budget();
    return {{device.ordinal(), Kind::device}, budget.capacity() == budget.limit()};
  }
  Bytes room_on(Device& device);
  Census census_of(Device& device, Moment now);
  void warn(Device& device, const Census& census, const std::optional<Rise>& rise);
  BadFree described(const RefusalKey& key, const Refusal& refusal);
  SiteId own_site();
  void tell(const std::string& lines) const;

  Allocator& allocator_;
  CallStacks& stacks_;
  const SiteLedger& ledger_;
  const std::function<void()> save_report_;
  std::array<std::atomic<Bytes>, most_gpus> next_check_{};

  std::mutex mutex_;  // a leaf
  std::map<int, Watched> watched_;
  std::vector<std::string> warnings_;
  Throttle throttle_;
  std::optional<PostMortem> last_failure_;
  std::map<RefusalKey, Refusal> refusals_;
};

}  // namespace cudapool
