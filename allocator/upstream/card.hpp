// One GPU as a whole.
#pragma once

#include <chrono>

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
  // Makes the driver's own async pool let go of all that it can.
  virtual void trim_driver_pool() = 0;
  // Times the driver for the report. No decision depends on it.
  virtual std::chrono::nanoseconds now() = 0;
};

}  // namespace cudapool
