// The runtime's own calls: the driver's allocators when run bare, cudapool when it is preloaded.
#include <cstdint>

#include "tools/bench/allocators/allocator.hpp"

namespace cudapool::bench {
namespace {

class PlainCalls final : public Allocator {
 public:
  Block allocate(std::size_t bytes, cudaStream_t /*stream*/) override {
    Block block{nullptr, bytes};
    check(cudaMalloc(&block.address, bytes), "cudaMalloc");
    return block;
  }

  void free(Block block, cudaStream_t /*stream*/) override {
    check(cudaFree(block.address), "cudaFree");
  }

  Block allocate_rows(std::size_t row_bytes, std::size_t rows, cudaStream_t /*stream*/) override {
    void* address = nullptr;
    std::size_t pitch = 0;
    check(cudaMallocPitch(&address, &pitch, row_bytes, rows), "cudaMallocPitch");
    return {address, pitch * rows};
  }
};

class AsyncCalls final : public Allocator {
 public:
  Block allocate(std::size_t bytes, cudaStream_t stream) override {
    Block block{nullptr, bytes};
    check(cudaMallocAsync(&block.address, bytes, stream), "cudaMallocAsync");
    return block;
  }

  void free(Block block, cudaStream_t stream) override {
    check(cudaFreeAsync(block.address, stream), "cudaFreeAsync");
  }
};

void raise_release_threshold() {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0), "cudaDeviceGetDefaultMemPool");
  std::uint64_t threshold = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "cudaMemPoolSetAttribute");
}

}  // namespace

std::unique_ptr<Allocator> make_allocator(const std::string& variant) {
  if (variant == "plain") return std::make_unique<PlainCalls>();
  if (variant == "async") return std::make_unique<AsyncCalls>();
  if (variant != "tuned") return nullptr;
  raise_release_threshold();
  return std::make_unique<AsyncCalls>();
}

}  // namespace cudapool::bench
