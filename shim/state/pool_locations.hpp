// Where each of the driver's memory pools keeps its memory. The driver has no call that says.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "shim/driver/later_api.hpp"

namespace cudapool {

struct PoolLocation {
  Kind kind = Kind::async;  // or pinned, or managed
  CUdevice ordinal = 0;     // of async memory

  static PoolLocation of(const CUmemLocation& place, CUmemAllocationType type) {
    if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) return {Kind::managed};
    const std::optional<CUdevice> gpu = api::gpu_at(place);
    return gpu ? PoolLocation{Kind::async, *gpu} : PoolLocation{Kind::pinned};
  }
};

// A destroyed pool's entry stays until the driver gives its handle to another.
class PoolLocations {
 public:
  void note(CUmemoryPool pool, PoolLocation location) noexcept try {
    const std::lock_guard guard{mutex_};
    known_[pool] = location;
  } catch (const std::bad_alloc&) {
    return;
  }

  [[nodiscard]] std::optional<PoolLocation> find(CUmemoryPool pool) noexcept {
    const std::lock_guard guard{mutex_};
    const auto found = known_.find(pool);
    return found != known_.end() ? std::optional{found->second} : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<CUmemoryPool, PoolLocation> known_;
};

}  // namespace cudapool
