// The driver's stream-ordered memory pool. The real one remaps pages at will, so this one counts
// bytes and does not fragment.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

struct Pool {
  Pool(Device& owner, Space& memory) : device(owner), reserved(memory) {}

  std::shared_ptr<Region> allocate(std::size_t bytes, Stream& stream);
  void free_in_order(std::shared_ptr<Region> region, Stream& stream);
  void free_now(std::size_t bytes);
  // Gives back idle memory while more than `bytes` is reserved.
  void trim_to(std::uint64_t bytes);

  Device& device;
  CUmemoryPool handle = nullptr;
  Ballast reserved;
  std::uint64_t reserved_high = 0;
  std::uint64_t used = 0;
  // The real driver never takes what cuMemFree returns off its count of used bytes.
  std::uint64_t miscounted = 0;
  std::uint64_t used_high = 0;
  std::uint64_t release_threshold = 0;
  std::uint64_t max_bytes = UINT64_MAX;
  std::map<CUmemPool_attribute, int> reuse_policies;
  std::map<int, CUmemAccess_flags> access;

 private:
  // A free that its stream has not passed. Its address serves no other stream until then.
  struct Pending {
    Mark mark;
    std::shared_ptr<Region> region;
  };
  struct Backlog {
    std::deque<Pending> frees;
    std::uint64_t bytes = 0;  // Of their memory, what no later allocation has taken over.
    std::uint64_t total = 0;
  };

  void settle();
  bool reserve(std::uint64_t more);
  std::uint64_t needed() const;
  std::shared_ptr<Region> take_addresses(std::size_t bytes, Backlog& own);

  std::map<std::uint64_t, Backlog> backlogs_;  // By stream id.
};

CUmemoryPool create_pool(Device& device, Space& memory);

// What a synchronisation does to every pool.
void shrink_pools_to_thresholds();
// What the driver does before it lets any other allocation fail.
void empty_pools();
void resize_or_refuse(Ballast& ballast, std::uint64_t bytes);

}  // namespace cudapool::sim
