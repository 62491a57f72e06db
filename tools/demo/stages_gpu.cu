#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include "tools/demo/stages.hpp"

namespace demo {
namespace {

__global__ void edges_kernel(const std::uint8_t* picture, int width, int height,
                             std::uint32_t* strengths) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < width * height) strengths[index] = edge_strength(picture, width, height, index);
}

}  // namespace

void find_edges(const std::uint8_t* picture, int width, int height, std::uint32_t* strengths) {
  constexpr int threads = 256;
  const int blocks = (width * height + threads - 1) / threads;
  edges_kernel<<<blocks, threads>>>(picture, width, height, strengths);
  check(cudaGetLastError());
}

std::uint64_t sum_strongest(std::uint32_t* strengths, std::size_t count, std::size_t strongest) {
  std::uint32_t* const end = strengths + count;
  thrust::sort(thrust::device, strengths, end);
  return thrust::reduce(thrust::device, end - strongest, end, std::uint64_t{0});
}

}  // namespace demo
