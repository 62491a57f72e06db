// The steps of the demo's job that work on device memory.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace demo {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "edges: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// How sharply the picture changes from this pixel to the ones right of it and below it.
__host__ __device__ inline std::uint32_t edge_strength(const std::uint8_t* picture, int width,
                                                       int height, int index) {
  if (index % width == width - 1 || index / width == height - 1) return 0;
  const int across = picture[index + 1] - picture[index];
  const int down = picture[index + width] - picture[index];
  return across * across + down * down;
}

void find_edges(const std::uint8_t* picture, int width, int height, std::uint32_t* strengths);

// The sum of the `strongest` largest of `count` strengths. Reorders them.
std::uint64_t sum_strongest(std::uint32_t* strengths, std::size_t count, std::size_t strongest);

}  // namespace demo
