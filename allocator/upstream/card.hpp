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
  // Lets the driver's own async pool keep this much over what the program told it to keep.
  virtual void keep_spare(Bytes bytes) = 0;
  // Makes the driver's async pool let go of what it need not keep or, with `all`, of all it can.
  virtual void trim_spare(bool all) = 0;
  // Times the driver for the report. No decision depends on it.
  virtual std::chrono::nanoseconds now() = 0;
};

}  // namespace cudapool
