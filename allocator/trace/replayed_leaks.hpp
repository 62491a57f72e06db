// What a replayed program held and never freed, by site, judged as in a live run.
#pragma once

#include "allocator/device/allocator.hpp"
#include "allocator/diagnosis/site_ledger.hpp"
#include "allocator/trace/reader.hpp"

namespace cudapool {

class ReplayedLeaks final : public Listener {
 public:
  void allocated(const Event& event);
  // After the allocator has seen the free, which may end a peak.
  void removed(const Event& event);
  void peak(Device& device, Kind kind) noexcept override {
    ledger_.note_peak({device.ordinal(), kind});
  }
  // The report has its pools and its seconds.
  void add_to(Report& report, const TraceFacts& facts) const;

 private:
  SiteLedger ledger_;
  std::uint64_t allocations_ = 0;
};

}  // namespace cudapool
