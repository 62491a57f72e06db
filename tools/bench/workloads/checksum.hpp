#pragma once

#include <atomic>

#include "tools/bench/workloads/kernels.hpp"
#include "tools/bench/workloads/workload.hpp"

namespace cudapool::bench {

inline Plane words_of(Block block, std::uint32_t first) {
  return {static_cast<std::uint32_t*>(block.address), block.bytes / 4, 1, block.bytes / 4, first};
}

// For one row that the host can read. `kind` names the block in the error.
inline void check_on_host(Plane plane, const char* kind) {
  std::uint32_t wrong = 0;
  for (std::uint32_t x = 0; x < plane.width; ++x) wrong |= plane.words[x] ^ (plane.first + x);
  if (wrong != 0) throw std::runtime_error(std::string("wrong result in a ") + kind + " block");
}

// Gives every buffer its own contents, has the GPU add them all up, and knows what the sum must
// be. A block that is overwritten while in use spoils it. Any thread may fill and add.
class Checksum {
 public:
  Checksum() {
    check(cudaMalloc(reinterpret_cast<void**>(&total_), sizeof *total_), "cudaMalloc");
    check(cudaMemset(total_, 0, sizeof *total_), "cudaMemset");
    synchronize();
  }

  ~Checksum() { cudaFree(total_); }

  Plane fill(Block block, cudaStream_t stream) { return fill(block, block.bytes / 4, 1, stream); }

  Plane fill(Block block, std::size_t width, std::size_t rows, cudaStream_t stream) {
    // Scattered, so that two wrong buffers don't cancel; below 2^31, so that no row wraps.
    const std::uint32_t first = (filled_++ * 2654435761U) >> 1;
    const Plane plane = plane_in(block, width, rows, first);
    launch_fill(plane, stream);
    return plane;
  }

  static Plane increment(Plane from, Block block, cudaStream_t stream) {
    const Plane to = plane_in(block, from.width, from.rows, from.first + 1);
    launch_increment(from, to, stream);
    return to;
  }

  void add(Plane plane, cudaStream_t stream) {
    launch_sum(plane, total_, stream);
    expected_ += plane.rows * (plane.width * plane.first + plane.width * (plane.width - 1) / 2);
  }

  // Seconds until the GPU has finished `job`. The sum is checked after the clock has stopped.
  template <class Job>
  double time(Job job) {
    const Stopwatch watch;
    job();
    synchronize();
    const double seconds = watch.seconds();
    unsigned long long total = 0;
    check(cudaMemcpy(&total, total_, sizeof total, cudaMemcpyDeviceToHost), "cudaMemcpy");
    if (total == expected_) return seconds;
    throw std::runtime_error(std::string("wrong result; the last CUDA error is ") +
                             cudaGetErrorName(cudaGetLastError()));
  }

 private:
  static Plane plane_in(Block block, std::size_t width, std::size_t rows, std::uint32_t first) {
    return {static_cast<std::uint32_t*>(block.address), width, rows, block.bytes / rows / 4, first};
  }

  unsigned long long* total_ = nullptr;
  std::atomic<unsigned long long> expected_{0};
  std::atomic<std::uint32_t> filled_{0};
};

}  // namespace cudapool::bench
