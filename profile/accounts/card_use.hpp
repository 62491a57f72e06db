// Adds up what a process holds of each card.
#pragma once

#include <map>
#include <mutex>

#include "profile/accounts/survey.hpp"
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

// Any thread may call it. Its lock is a leaf.
class CardUse {
 public:
  // After anything has grown. True at a peak that is notably higher than the last such one.
  // Throws std::bad_alloc.
  bool note(int device, const Parts& parts);
  // Adds the card, with those of its tensors and pools that were used. `gpu` has only its names.
  void add_to(Findings& findings, GpuReport gpu, Device& device, const Reading& reading,
              Survey& survey);

 private:
  struct Peak {
    Parts parts;
    Bytes seen_by_nvml = 0;
    Bytes last_notable = 0;
  };

  std::mutex mutex_;
  std::map<int, Peak> peaks_;
};

}  // namespace cudapool
