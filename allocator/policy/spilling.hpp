// How much may spill to the host, and how much of the card is left alone.
#pragma once

#include <algorithm>

#include "allocator/base/bytes.hpp"

namespace cudapool {

// Code and kernels' stacks can't spill, and are taken at a kernel's first launch. A training job's
// come to some hundreds of MiB.
constexpr Bytes room_for_code(Bytes card_total) { return std::min(card_total / 64, 512_MiB); }

// Host pages can't be swapped, and the process needs RAM of its own.
constexpr Bytes ram_left_alone(Bytes host_bytes) { return host_bytes / 16; }

}  // namespace cudapool
