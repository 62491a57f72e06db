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

class ManagedCalls final : public Allocator {
 public:
  Block allocate(std::size_t bytes, cudaStream_t /*stream*/) override {
    Block block{nullptr, bytes};
    check(cudaMallocManaged(&block.address, bytes), "cudaMallocManaged");
    return block;
  }

  void free(Block block, cudaStream_t /*stream*/) override {
    check(cudaFree(block.address), "cudaFree");
  }
};

class PoolCalls final : public Allocator {
 public:
  explicit PoolCalls(cudaMemPool_t pool) : pool_{pool} {}

  Block allocate(std::size_t bytes, cudaStream_t stream) override {
    Block block{nullptr, bytes};
    check(cudaMallocFromPoolAsync(&block.address, bytes, pool_, stream), "cudaMallocFromPoolAsync");
    return block;
  }

  void free(Block block, cudaStream_t stream) override {
    check(cudaFreeAsync(block.address, stream), "cudaFreeAsync");
  }

 private:
  cudaMemPool_t pool_;
};

cudaMemPool_t default_pool() {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0), "cudaDeviceGetDefaultMemPool");
  return pool;
}

cudaMemPool_t managed_pool() {
#if CUDART_VERSION >= 13000
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypeManaged;
  properties.location.type = cudaMemLocationTypeNone;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
  return pool;
#else
  throw std::runtime_error("pools of managed memory need CUDA 13");
#endif
}

cudaMemPool_t keeping_all(cudaMemPool_t pool) {
  std::uint64_t threshold = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "cudaMemPoolSetAttribute");
  return pool;
}

}  // namespace

std::unique_ptr<Allocator> make_allocator(const std::string& variant) {
  if (variant == "plain") return std::make_unique<PlainCalls>();
  if (variant == "async") return std::make_unique<AsyncCalls>();
  if (variant == "managed") return std::make_unique<ManagedCalls>();
  if (variant == "managed-pool") return std::make_unique<PoolCalls>(keeping_all(managed_pool()));
  if (variant != "tuned") return nullptr;
  keeping_all(default_pool());
  return std::make_unique<AsyncCalls>();
}

}  // namespace cudapool::bench
