// The driver's stream-ordered memory pool. It packs blocks end to end in one range of addresses,
// and keeps a page under every part of the range that a block touches.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

constexpr std::uint64_t pool_page_bytes = std::uint64_t{32} << 20;

struct Pool {
  Pool(Device& owner, Budget& memory) : device(owner), reserved(memory) {}

  CUdeviceptr allocate(std::size_t bytes, Stream& stream);
  void free_in_order(CUdeviceptr address, std::size_t bytes, Stream& stream);
  void free_now(CUdeviceptr address, std::size_t bytes);
  // Gives back idle pages while at least `bytes` stay reserved.
  void trim_to(std::uint64_t bytes);
  // The id of the page under an address of a live block.
  std::uint64_t page_id(CUdeviceptr address) const;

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
  // A free that its stream has not passed.
  struct Pending {
    Mark mark;
    CUdeviceptr start;
    CUdeviceptr end;
  };
  struct Hole {
    CUdeviceptr end;
    Mark freed = {};  // With no queue, any stream may have the hole.
  };
  // Whether a hole that was freed at this mark may serve a request.
  using Usable = std::function<bool(const Mark&)>;

  bool allows(CUmemPool_attribute policy);
  void reserve_addresses();
  void settle();
  void add_settled_hole(CUdeviceptr start, CUdeviceptr end);
  void split_hole_at(CUdeviceptr address);
  std::optional<CUdeviceptr> lowest_fit(std::uint64_t bytes, const Usable& usable) const;
  bool is_idle(CUdeviceptr page, const Usable& usable) const;
  void await_frees(CUdeviceptr start, CUdeviceptr end, Stream& stream);
  bool cover(CUdeviceptr start, CUdeviceptr end, const Usable& usable, bool may_grow,
             Stream& stream);
  std::optional<CUdeviceptr> place(std::uint64_t bytes, const Usable& usable, bool may_grow,
                                   Stream& stream);

  std::shared_ptr<Region> range_;
  std::map<CUdeviceptr, Hole> holes_;                      // By start.
  std::map<CUdeviceptr, std::uint64_t> pages_;             // Their ids, by address.
  std::map<std::uint64_t, std::deque<Pending>> backlogs_;  // By stream id.
};

CUmemoryPool create_pool(Device& device, Budget& memory);

// What a synchronisation does to every pool.
void shrink_pools_to_thresholds();
// Before it refuses, the driver empties the pools and evicts managed memory to make room.
void reclaim_or_refuse(const Budget& card, const std::function<bool()>& attempt);
void resize_or_refuse(Ballast& ballast, std::uint64_t bytes);

}  // namespace cudapool::sim
