// What a replayed program held and never freed, by site, judged as in a live run.
#pragma once

#include "allocator/pool/allocator.hpp"
#include "profile/verdicts/leaks.hpp"
#include "profile/verdicts/spill_sites.hpp"
#include "report/model/report.hpp"
#include "trace/reader.hpp"

namespace cudapool {

DescribeSite site_describer(const TraceFacts& facts);

class ReplayedLeaks final : public Observer {
 public:
  void allocated(const Event& event);
  // After `allocated`. What a cache takes goes to the site of its next tensor.
  void spilled(const Event& event, bool for_cache);
  // After the allocator has seen the free, which may end a peak.
  void removed(const Event& event);
  void peak(Device& device, Kind kind) noexcept override {
    ledger_.note_peak({device.ordinal(), kind});
  }
  void card_peak(const Device& device) { ledger_.note_card_peak(device.ordinal()); }
  void shut_down(std::int64_t time_us) {
    ledger_.note_shutdown({allocations_, time_us / 1000, work_});
  }
  void worked(std::uint64_t work) { work_ = work; }
  // The report has its pools, its GPUs and its seconds.
  void add_to(Report& report, const TraceFacts& facts) const;
  [[nodiscard]] std::vector<Holding> holdings(std::int64_t time_us) const {
    return ledger_.holdings({allocations_, time_us / 1000, work_});
  }
  // A rate needs times, and the time of a site's first block.
  void drop_unknown_rates(std::vector<Leak>& leaks, const TraceFacts& facts) const;

 private:
  SiteHoldings ledger_;
  SpillSites spills_;
  std::vector<Event> spilled_for_cache_;
  std::uint64_t allocations_ = 0;
  std::uint64_t work_ = 0;
  bool has_inherited_ = false;
};

}  // namespace cudapool
