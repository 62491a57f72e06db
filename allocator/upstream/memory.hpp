// Where memory comes from: the driver in the shim, a model of a card in tests and replay.
#pragma once

#include <chrono>

#include "allocator/base/address.hpp"
#include "allocator/upstream/progress.hpp"

namespace cudapool {

// The driver's own code. Values other than these two pass through untouched.
enum class Status : int { ok = 0, out_of_memory = 2 };

struct Grant {
  Status status = Status::ok;
  Address address{};
};

// The source of one pool's chunks.
class Memory {
 public:
  virtual ~Memory() = default;

  // An async chunk is allocated in the order of `stream`.
  virtual Grant acquire(Bytes bytes, const NativeStream* stream) = 0;
  // With a stream, an async chunk is freed in its order. `may_wait` if the program is in a call
  // that could hold up its other threads' launches anyway. False leaves the chunk with the caller.
  virtual bool release(Address address, const NativeStream* stream, bool may_wait) = 0;
};

struct Usage {
  Bytes free = 0;
  Bytes total = 0;
};

// One GPU as a whole.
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
