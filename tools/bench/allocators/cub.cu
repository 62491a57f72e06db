#include <cub/util_allocator.cuh>

#include "tools/bench/allocators/allocator.hpp"

namespace cudapool::bench {
namespace {

class CubCache final : public Allocator {
 public:
  Block allocate(std::size_t bytes, cudaStream_t stream) override {
    Block block{nullptr, bytes};
    check(cache_.DeviceAllocate(&block.address, bytes, stream), "DeviceAllocate");
    return block;
  }

  void free(Block block, cudaStream_t /*stream*/) override {
    check(cache_.DeviceFree(block.address), "DeviceFree");
  }

 private:
  // Powers of two from 512 bytes, with no limit. The default caches nothing above 2 MiB.
  cub::CachingDeviceAllocator cache_{2U, 9U};
};

}  // namespace

std::unique_ptr<Allocator> make_allocator(const std::string& variant) {
  return variant == "cache" ? std::make_unique<CubCache>() : nullptr;
}

}  // namespace cudapool::bench
