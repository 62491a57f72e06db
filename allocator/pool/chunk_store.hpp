// Takes one pool's chunks from the driver and gives them back, and keeps the books on both. It is
// the only caller of a Backing, and is called with no arena locked.
#pragma once

#include "allocator/pool/source.hpp"

namespace cudapool {

class ChunkStore {
 public:
  // How a chunk goes back.
  struct Route {
    StreamId stream = StreamId::none;  // in whose order, if any
    bool in_its_call = false;          // the program has named that stream in the call under way
    bool may_wait = false;
  };

  ChunkStore(Source& source, Backing& backing, Services& services)
      : source_{source}, backing_{backing}, services_{services} {}

  [[nodiscard]] Backing& backing() const { return backing_; }
  [[nodiscard]] Bytes bytes() const { return bytes_.load(relaxed); }
  [[nodiscard]] Bytes bytes_in(Band band) const { return in_band(band).load(relaxed); }

  // A chunk in no arena yet. It stays null with Status::ok if the host is out of memory.
  Status acquire(Bytes size, Band band, StreamId stream, Chunk*& chunk) noexcept;
  // For a chunk that is in no arena. False if it is still the pool's.
  bool release(Chunk& chunk, const Route& route) noexcept;
  // For a chunk that has gone with its context. This one may be called under a lock.
  void drop(Chunk& chunk) noexcept;

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  std::atomic<Bytes>& in_band(Band band) const { return by_band_[static_cast<std::size_t>(band)]; }
  bool ask_to_release(const Chunk& chunk, const Route& route) noexcept;
  void forget(Chunk& chunk, bool by_call) noexcept;

  Source& source_;
  Backing& backing_;
  Services& services_;
  std::atomic<Bytes> bytes_{0};
  mutable std::array<std::atomic<Bytes>, band_count> by_band_{};
  // Set once the driver has given a chunk that is less aligned than CUDAPOOL_ALIGNMENT.
  std::atomic<bool> pads_chunks_{false};
};

}  // namespace cudapool
