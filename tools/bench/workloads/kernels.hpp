#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace cudapool::bench {

// Rows of words in device memory. Each row counts up from `first`, once it has been written.
struct Plane {
  std::uint32_t* words;
  std::size_t width;
  std::size_t rows;
  std::size_t pitch;  // in words
  std::uint32_t first;
};

void launch_fill(Plane plane, cudaStream_t stream);

// Writes each word of `from`, plus one, to `to`.
void launch_increment(Plane from, Plane to, cudaStream_t stream);

// Adds every word to `*total`, which is in device memory.
void launch_sum(Plane plane, unsigned long long* total, cudaStream_t stream);

}  // namespace cudapool::bench
