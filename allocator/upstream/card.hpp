// One GPU as a whole.
#pragma once

#include <chrono>
#include <optional>

#include "allocator/base/bytes.hpp"

namespace cudapool {

struct Usage {
  Bytes free = 0;
  Bytes total = 0;
};

class Card {
 public:
  virtual ~Card() = default;

  // A total of 0 means that the driver would not say.
  virtual Usage usage() = 0;
  // Makes the driver's own async pools let go of all that they can. With `may_wait` it may first
  // wait for the streams that have freed there.
  virtual void trim_driver_pools(bool may_wait) = 0;
  // Asks the user's other processes on the card for their idle memory, and waits a little for that.
  // Gives what they gave up, or nothing if none answered.
  virtual std::optional<Bytes> ask_neighbours() = 0;
  // The host memory that could stand in for the card's, beyond the `spilled` bytes that do.
  virtual Bytes host_room(Bytes spilled) = 0;
  // Times the driver and spills for the report. No decision depends on it.
  virtual std::chrono::nanoseconds now() = 0;
};

}  // namespace cudapool
