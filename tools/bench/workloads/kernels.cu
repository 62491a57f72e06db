#include "tools/bench/workloads/kernels.hpp"

namespace cudapool::bench {
namespace {

constexpr unsigned block_threads = 256;

// A row of the grid for each row of the plane.
dim3 grid_for(const Plane& plane) {
  constexpr std::size_t words_a_block = 8 * block_threads;
  constexpr std::size_t most_blocks = 2048;
  const std::size_t blocks = (plane.width + words_a_block - 1) / words_a_block;
  return {static_cast<unsigned>(blocks < most_blocks ? blocks : most_blocks),
          static_cast<unsigned>(plane.rows)};
}

__device__ unsigned first_column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned column_stride() { return gridDim.x * blockDim.x; }
__device__ std::uint32_t* row(const Plane& plane) { return plane.words + blockIdx.y * plane.pitch; }

__global__ void fill(Plane plane) {
  for (unsigned x = first_column(); x < plane.width; x += column_stride()) {
    row(plane)[x] = plane.first + x;
  }
}

__global__ void increment(Plane from, Plane to) {
  for (unsigned x = first_column(); x < from.width; x += column_stride()) {
    row(to)[x] = row(from)[x] + 1;
  }
}

__global__ void sum(Plane plane, unsigned long long* total) {
  __shared__ unsigned long long parts[block_threads];
  unsigned long long own = 0;
  for (unsigned x = first_column(); x < plane.width; x += column_stride()) own += row(plane)[x];
  parts[threadIdx.x] = own;
  for (unsigned half = block_threads / 2; half != 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, parts[0]);
}

}  // namespace

void launch_fill(Plane plane, cudaStream_t stream) {
  fill<<<grid_for(plane), block_threads, 0, stream>>>(plane);
}

void launch_increment(Plane from, Plane to, cudaStream_t stream) {
  increment<<<grid_for(from), block_threads, 0, stream>>>(from, to);
}

void launch_sum(Plane plane, unsigned long long* total, cudaStream_t stream) {
  sum<<<grid_for(plane), block_threads, 0, stream>>>(plane, total);
}

}  // namespace cudapool::bench
