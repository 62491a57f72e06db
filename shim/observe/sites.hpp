// Gives some blocks a call site, and keeps count of what each site holds.
#pragma once

#include "allocator/base/hash_slot.hpp"
#include "allocator/pool/allocator.hpp"
#include "profile/sites/stack_budget.hpp"
#include "shim/observe/alerts.hpp"
#include "shim/observe/pytorch.hpp"

namespace cudapool {

// No lock of the allocator may be held in any call.
class Sites {
 public:
  // `save_report` brings the report files up to date.
  Sites(Allocator& allocator, std::function<void()> save_report);

  // For every new block, before the program has it. `grew` if it took memory from the driver.
  SiteId allocated(const Source& source, Address address, Bytes bytes, bool grew) noexcept {
    if (pytorch::AllocatorCall::under_way() && !source.traits().is_nested()) [[unlikely]] {
      return for_pytorch(source, address, bytes);
    }
    Sampler& own = sampler();
    const bool suspect = source.account.peak_unrecorded() || is_wanted(bytes);
    if (--own.skip > 0 && own.tick_ms == allocator_.now_ms() && !suspect && !grew) [[likely]] {
      return SiteId::none;
    }
    const Interest interest = suspect ? Interest::suspect : Interest::ordinary;
    return consider(source, address, bytes, grew ? Interest::growth : interest);
  }
  // In its place, for a block with host pages.
  SiteId spilled(const Source& source, Address address, Bytes bytes) noexcept;
  // The arguments are those of Observers::made.
  SiteId made(const Source& source, Address address, Bytes bytes, SiteId site,
              bool routine) noexcept;
  void card_changed(Device& device, const Parts& parts, bool is_peak) noexcept;
  // The site that a tensor made now would have, if that is quick to tell, as it is in Python.
  SiteId site_of_tensor() noexcept;
  // `site` is from that. Gives the one that it has.
  SiteId tensor_made(const Source& source, Address address, Bytes bytes, SiteId site) noexcept;
  void freed(const Source& source, const Record& record) noexcept {
    if (record.site != SiteId::none) [[unlikely]] {
      freed_at_site(source, record);
    }
  }
  // Before the source's blocks end with their context.
  void dropping(const Source& source) noexcept;
  void peak(Device& device, Kind kind) noexcept;
  void failed(const Source& source, Bytes bytes) noexcept;
  // PyTorch is about to throw, and may catch that itself.
  void tensor_failed(const Source& source, Bytes bytes) noexcept;
  void finish() noexcept { alerts_.settle_failure(); }
  // The driver has called the pointer invalid.
  void refused_free(Address address) noexcept { alerts_.refused_free(address); }
  void refused_copy(Address address) noexcept { alerts_.refused_copy(address); }

  // From housekeeping, just before the allocator's own tick.
  void tick() noexcept;
  // Adds the sites and the alerts to a report that has its pools, GPUs and times.
  void add_to(Report& report);
  DescribeSite describer() { return stacks_.describer(); }

 private:
  // A thread that is refused a stack doesn't ask again, or read the clock, for `skip` calls or
  // until the next tick.
  struct Sampler {
    std::int32_t skip = 0;
    std::int32_t counted = 0;  // `skip` when the thread's calls were last added to calls_
    std::int64_t tick_ms = 0;
    bool suspects_refused = false;
  };
  static Sampler& sampler() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local Sampler own;
    return own;
  }
  static Where where_of(const Source& source) { return {source.device.ordinal(), source.kind}; }

  static constexpr unsigned wanted_bits = 4;
  static std::size_t slot_of(Bytes bytes) { return hash_slot(bytes, wanted_bits); }
  [[nodiscard]] bool is_wanted(Bytes bytes) const {
    return wanted_[slot_of(bytes)].load(std::memory_order_relaxed) == bytes;
  }

  SiteId consider(const Source& source, Address address, Bytes bytes, Interest interest) noexcept;
  SiteId trace(const Source& source, Address address, Bytes bytes,
               SiteId site = SiteId::none) noexcept;
  SiteId for_pytorch(const Source& source, Address address, Bytes bytes) noexcept;
  void freed_at_site(const Source& source, const Record& record) noexcept;
  std::string_view library_at(SiteId site);
  void complete_peak(const Source& source) noexcept;
  void find_wanted_sizes();
  [[nodiscard]] Moment now() const noexcept;

  Allocator& allocator_;
  const Stacks mode_;
  const std::int64_t start_ns_;
  // The sizes of untraced blocks that pile up: the next block of such a size may show who leaks.
  std::array<std::atomic<Bytes>, 1U << wanted_bits> wanted_{};

  alignas(64) std::atomic<std::uint64_t> calls_{0};
  StackBudget budget_;
  std::atomic<SiteId> pytorch_site_{SiteId::none};
  std::atomic<SiteId> last_python_site_{SiteId::none};  // of a tensor, outside the backward pass
  CallStacks stacks_;
  SiteHoldings ledger_;
  Alerts alerts_;

  // Under the reporter's lock.
  std::map<SiteId, std::string_view> libraries_;

  // Only housekeeping uses these.
  std::int64_t next_survey_ms_ = 0;
  std::uint32_t surveyed_seconds_ = 0;
  Bytes untraced_at_survey_ = 0;
};

}  // namespace cudapool
