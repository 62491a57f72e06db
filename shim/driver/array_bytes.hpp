// What an array takes of the card. The driver tells that only of an array with no memory.
#pragma once

#include "shim/driver/cuda.hpp"

namespace cudapool {

// In whole pages. 0 for an array that the program maps itself, and for a shape that no driver
// takes.
Bytes array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept;

}  // namespace cudapool
