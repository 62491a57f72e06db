// Where each of the driver's memory pools keeps its memory. The driver has no call that says.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "shim/driver/cuda.hpp"

namespace cudapool {

struct PoolLocation {
  Kind kind = Kind::async;  // or pinned, or managed
  CUdevice ordinal = 0;     // of async memory

  static PoolLocation of(const CUmemLocation& place, CUmemAllocationType type) {
    if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) return {Kind::managed};
    if (place.type != CU_MEM_LOCATION_TYPE_DEVICE) return {Kind::pinned};
    return {Kind::async, place.id};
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
