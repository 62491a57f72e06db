#include <optional>
#include <rmm/cuda_device.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/managed_memory_resource.hpp>
#include <rmm/mr/pinned_host_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "tools/bench/allocators/allocator.hpp"

namespace cudapool::bench {
namespace {

template <class Resource, class Upstream = rmm::mr::cuda_memory_resource>
class Rmm final : public Allocator {
 public:
  Block allocate(std::size_t bytes, cudaStream_t stream) override {
    return {device_.allocate(cuda::stream_ref{stream}, bytes, alignment), bytes};
  }

  void free(Block block, cudaStream_t stream) override {
    device_.deallocate(cuda::stream_ref{stream}, block.address, block.bytes, alignment);
  }

  Block allocate_pinned(std::size_t bytes, cudaStream_t stream) override {
    if (!pinned_) pinned_.emplace(rmm::mr::pinned_host_memory_resource{}, pinned_pool_bytes);
    return {pinned_->allocate(cuda::stream_ref{stream}, bytes, alignment), bytes};
  }

  void free_pinned(Block block, cudaStream_t stream) override {
    pinned_->deallocate(cuda::stream_ref{stream}, block.address, block.bytes, alignment);
  }

 private:
  static constexpr std::size_t alignment = rmm::CUDA_ALLOCATION_ALIGNMENT;
  static constexpr std::size_t pinned_pool_bytes = std::size_t{16} << 20;

  // Half of the free memory is what RMM's README gives the pool, and the arena's default.
  Resource device_{Upstream{}, rmm::percent_of_free_device_memory(50)};
  std::optional<rmm::mr::pool_memory_resource> pinned_;
};

}  // namespace

std::unique_ptr<Allocator> make_allocator(const std::string& variant) {
  if (variant == "pool") return std::make_unique<Rmm<rmm::mr::pool_memory_resource>>();
  if (variant == "arena") return std::make_unique<Rmm<rmm::mr::arena_memory_resource>>();
  if (variant == "managed") {
    return std::make_unique<Rmm<rmm::mr::pool_memory_resource, rmm::mr::managed_memory_resource>>();
  }
  return nullptr;
}

}  // namespace cudapool::bench
