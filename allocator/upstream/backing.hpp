// Where a pool's memory comes from: the driver in the library, a model of a card in tests and
// replay.
#pragma once

#include "allocator/base/address.hpp"

namespace cudapool {

// The driver's own code. Values other than these two pass through untouched.
enum class Status : int { ok = 0, out_of_memory = 2 };

struct Grant {
  Status status = Status::ok;
  Address address{};
};

// Chunks, as cudaMalloc gives them.
class Backing {
 public:
  virtual ~Backing() = default;

  virtual Grant acquire(Bytes bytes) = 0;
  // `may_wait` if the program is in a call that could hold up its other threads' launches anyway.
  // False leaves the chunk with the caller.
  virtual bool release(Address address, bool may_wait) = 0;
};

inline constexpr Bytes page_bytes = 2_MiB;

// Pages under a range of addresses. The driver makes them in handles, and a handle is mapped and
// unmapped only whole. No call waits for the GPU's work on the pages.
class PageBacking {
 public:
  virtual ~PageBacking() = default;

  // Addresses with nothing under them, or 0 if there are none.
  virtual Address reserve(Bytes bytes) = 0;
  virtual void unreserve(Address address, Bytes bytes) = 0;
  // All or nothing, in handles of `handle_bytes` and one of what is left.
  virtual Status map(Address address, Bytes bytes, Bytes handle_bytes) = 0;
  // One handle of host memory.
  virtual Status map_on_host(Address address, Bytes bytes) = 0;
  // Shows the one handle at `from` at `to` as well. Its pages go when both have been unmapped.
  virtual bool map_again(Address to, Address from, Bytes bytes) = 0;
  // Of whole handles. False leaves them as they were.
  virtual bool unmap(Address address, Bytes bytes) = 0;
};

// With both, a pool takes pages.
struct Backings {
  Backing* chunks = nullptr;
  PageBacking* pages = nullptr;
};

}  // namespace cudapool
