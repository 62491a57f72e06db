// Where chunks come from: the driver in the library, a model of a card in tests and replay.
#pragma once

#include "allocator/base/address.hpp"
#include "allocator/upstream/progress.hpp"

namespace cudapool {

// The driver's own code. Values other than these two pass through untouched.
enum class Status : int { ok = 0, out_of_memory = 2 };

struct Grant {
  Status status = Status::ok;
  Address address{};
};

class Backing {
 public:
  virtual ~Backing() = default;

  // An async chunk is allocated in the order of `stream`.
  virtual Grant acquire(Bytes bytes, const NativeStream* stream) = 0;
  // With a stream, an async chunk is freed in its order. `may_wait` if the program is in a call
  // that could hold up its other threads' launches anyway. False leaves the chunk with the caller.
  virtual bool release(Address address, const NativeStream* stream, bool may_wait) = 0;
};

}  // namespace cudapool
