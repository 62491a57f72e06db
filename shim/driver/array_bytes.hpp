// What an array takes of the card. The driver tells that only of an array with no memory.
#pragma once

#include "shim/driver/driver.hpp"

namespace cudapool {

// In whole pages. 0 for an array that the program maps itself, and for a shape that no driver
// takes.
Bytes array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept;

// Exact for the formats of plain numbers, and 1 for the rest.
Bytes least_element_bytes(CUarray array) noexcept;

}  // namespace cudapool
