// The time that the pool saved, and that a fence would.
#pragma once

#include "allocator/ledger/figures.hpp"

namespace cudapool {

// The frees that had work to wait for.
struct Waits {
  std::uint64_t count = 0;
  std::uint64_t crowded = 0;    // with several streams at work
  std::uint64_t handovers = 0;  // on another thread than the one before
  double usable_seconds = 0;    // of the others, what the host could have used
};

double seconds_saved_by_pool(const Figures& figures, const Waits& waits, std::size_t async_streams,
                             bool clears);
double seconds_fence_would_save(const Waits& waits);

}  // namespace cudapool
