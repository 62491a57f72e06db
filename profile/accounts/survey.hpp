// Reads the figures of all the pools of one kind on one GPU. No arena may be locked.
#pragma once

#include "allocator/pool/pool.hpp"
#include "profile/sites/site_holdings.hpp"

namespace cudapool {

class Survey {
 public:
  Survey(const Pools& pools, SiteHoldings& sites) : pools_{pools}, sites_{sites} {}

  // Notes the pools' shape, and what each site holds, if live bytes are at a new peak.
  void record_peak(Device& device, Kind kind) noexcept;
  Figures figures(Device& device, Kind kind);
  [[nodiscard]] Bytes live_bytes(Device& device, Kind kind) noexcept;
  [[nodiscard]] std::uint64_t allocations(Device& device, Kind kind);
  // It posts what the arenas have held back, which would otherwise shift every later reading.
  void reset_high_water(Device& device, Kind kind) noexcept;
  // All that is idle in the pools of one budget.
  [[nodiscard]] Bytes idle_bytes(const Budget& budget) noexcept;

 private:
  template <typename Visit>
  void for_each_pool(const Account& account, const Visit& visit);
  Fragmentation shape(const Account& account, bool with_map);
  Tally tally(const Account& account) noexcept;

  const Pools& pools_;
  SiteHoldings& sites_;
};

}  // namespace cudapool
