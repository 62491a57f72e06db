// The memory from cuMemCreate, which lives until it is both released and unmapped.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "shim/driver/cuda.hpp"

namespace cudapool {

// Any thread may call it. A handle that it doesn't know is another process's, or host memory.
class Mappings {
 public:
  using Handle = CUmemGenericAllocationHandle;

  // `block` stands for the memory in the allocator's holdings. These two throw std::bad_alloc.
  void created(Handle handle, Address block);
  void mapped(Handle handle, CUdeviceptr address);
  void retained(Handle handle) noexcept;
  // 0 if it doesn't know the handle.
  [[nodiscard]] Address block_of(Handle handle) noexcept;

  // The driver may give a handle or a range out again at once, so these two come before its call.
  // They give the memory that each use was of, which `end_use` or `restore` must then be told.
  struct Use {
    Handle handle = 0;
    Address block{};
    CUdeviceptr address = 0;  // 0 for the handle itself
  };
  std::vector<Use> releasing(Handle handle);
  std::vector<Use> unmapping(CUdeviceptr address, Bytes bytes);
  // True if it was the memory's last.
  bool end_use(const Use& use) noexcept;
  void restore(const Use& use);

 private:
  std::mutex mutex_;
  std::map<Handle, Address> blocks_;
  std::map<Address, std::uint64_t> uses_;
  std::map<CUdeviceptr, Use> ranges_;
};

}  // namespace cudapool
