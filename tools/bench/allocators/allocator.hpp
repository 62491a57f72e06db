#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

namespace cudapool::bench {

[[noreturn]] inline void throw_cuda_error(cudaError_t error, const char* call) {
  throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(error));
}

inline void check(cudaError_t error, const char* call) {
  if (error != cudaSuccess) throw_cuda_error(error, call);
}

struct Block {
  void* address = nullptr;
  std::size_t bytes = 0;
};

// One contestant. A block is freed on the stream that it was allocated on, as CUB requires.
class Allocator {
 public:
  virtual ~Allocator() = default;

  virtual Block allocate(std::size_t bytes, cudaStream_t stream) = 0;
  virtual void free(Block block, cudaStream_t stream) = 0;

  // The pitch is the block's size divided by its rows.
  virtual Block allocate_rows(std::size_t row_bytes, std::size_t rows, cudaStream_t stream) {
    constexpr std::size_t unit = 512;  // what cudaMallocPitch rounds a row to
    return allocate((row_bytes + unit - 1) / unit * unit * rows, stream);
  }

  virtual Block allocate_pinned(std::size_t bytes, cudaStream_t /*stream*/) {
    Block block{nullptr, bytes};
    check(cudaMallocHost(&block.address, bytes), "cudaMallocHost");
    return block;
  }

  virtual void free_pinned(Block block, cudaStream_t /*stream*/) {
    check(cudaFreeHost(block.address), "cudaFreeHost");
  }
};

// Each file in this folder defines this and is linked into a program of its own, so that the one
// cudapool is preloaded into holds no other allocator. Null for a variant that it doesn't know.
std::unique_ptr<Allocator> make_allocator(const std::string& variant);

}  // namespace cudapool::bench
