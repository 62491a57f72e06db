// Adds up what a process holds of one card, for a live run and a replay alike.
#pragma once

#include <mutex>

#include "allocator/pool/survey.hpp"
#include "profile/findings/findings.hpp"

namespace cudapool {

// What no account knows, as it was last read from the driver and NVML.
struct Reading {
  Bytes driver_pools = 0;  // reserved by the driver's memory pools, and in pages for async blocks
  Bytes managed = 0;       // on the card
  Bytes unexplained = 0;
  bool has_nvml = false;

  bool operator==(const Reading&) const = default;
};

Parts parts_of(Device& device, const Reading& reading);
// Adds the card, which must have its name, with those of its tensors and pools that were used.
void add_card(Findings& findings, GpuReport gpu, Device& device, Survey& survey);

// Any thread may call it. Its lock is a leaf.
class CardUse {
 public:
  // After anything has grown. True at a peak that is notably higher than the last such one.
  bool note(const Parts& parts) noexcept;
  [[nodiscard]] GpuReport report(Device& device, const Reading& reading, Survey& survey);

 private:
  std::mutex mutex_;
  Parts peak_;
  Bytes peak_seen_by_nvml_ = 0;
  Bytes notable_peak_ = 0;
};

}  // namespace cudapool
