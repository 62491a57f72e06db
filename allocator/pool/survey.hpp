// Reads the figures of all the pools of one kind on one GPU. No arena may be locked.
#pragma once

#include "allocator/pool/pool.hpp"

namespace cudapool {

class Survey {
 public:
  Survey(const Pools& pools, Observer& observer) : pools_{pools}, observer_{observer} {}

  // Has the pools' shape recorded if live bytes are at a new peak. Anything that may end a peak
  // calls this first.
  void before_peak_ends(const Source& source) noexcept {
    if (source.account.peak_unrecorded()) record_peak(source.device, source.kind);
  }
  Figures figures(Device& device, Kind kind);
  [[nodiscard]] Bytes live_bytes(Device& device, Kind kind) noexcept;
  // With what the arenas have held back, which would else shift every later reading.
  void reset_high_water(Device& device, Kind kind) noexcept;
  // All that is idle in the pools of one budget.
  [[nodiscard]] Bytes idle_bytes(const Budget& budget) noexcept;

 private:
  template <typename Visit>
  void for_each_pool(const Account& account, const Visit& visit);
  void record_peak(Device& device, Kind kind) noexcept;
  Fragmentation shape(const Account& account, bool with_map);
  Tally tally(const Account& account) noexcept;

  const Pools& pools_;
  Observer& observer_;
};

}  // namespace cudapool
