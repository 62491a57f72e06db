// Takes one pool's chunks from the driver and gives them back. It is the only caller of a Backing,
// and is called with no arena locked.
#pragma once

#include "allocator/pool/stock.hpp"

namespace cudapool {

class ChunkStore {
 public:
  ChunkStore(Source& source, Stock& stock, Services& services)
      : source_{source}, stock_{stock}, services_{services} {}

  // A chunk in no arena yet. It stays null with Status::ok if the host is out of memory.
  Status acquire(Bytes size, Band band, Chunk*& chunk) noexcept;
  // For a chunk that is in no arena. False if it is still the pool's.
  bool release(Chunk& chunk, bool may_wait) noexcept;
  // For a chunk that has gone with its context. This one may be called under a lock.
  void drop(Chunk& chunk) noexcept;

 private:
  [[nodiscard]] Backing& backing() const { return *source_.backings.chunks; }
  void forget(Chunk& chunk, bool by_call) noexcept;

  Source& source_;
  Stock& stock_;
  Services& services_;
  // Set once the driver has given a chunk that is less aligned than CUDAPOOL_ALIGNMENT.
  std::atomic<bool> pads_chunks_{false};
};

}  // namespace cudapool
