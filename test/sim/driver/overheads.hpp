// Card memory that no allocation call shows. It is taken only under CUDASIM_OVERHEADS.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

// Measured on an H200: 1,000 streams take 546 MiB, and 1,000 graphs of ten kernels 130 MiB.
constexpr std::uint64_t context_bytes = std::uint64_t{527} << 20;
constexpr std::uint64_t stream_bytes = (std::uint64_t{546} << 20) / 1000;
constexpr std::uint64_t graph_node_bytes = (std::uint64_t{130} << 20) / 10000;

// These refuse if the card is full.
void take_context_overhead(Context& context);
Share take_overhead(Device& device, std::uint64_t bytes);

// Sends the card's managed memory back to the host, as the driver does before it refuses a request.
void evict_managed_memory(const Budget& card);

}  // namespace cudapool::sim
