// Arrays and modules.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

// Takes that much of the current context's card, and returns a handle to it.
void* create_resource(std::uint64_t bytes);

}  // namespace cudapool::sim
