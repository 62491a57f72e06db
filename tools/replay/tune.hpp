// Finds the smallest card and the best settings for a trace, by replaying it again and again.
#pragma once

#include "tools/replay/replay.hpp"

namespace cudapool {

// One replay on the card being tuned for. Memory is that of the fullest GPU.
struct Trial {
  Options options;
  std::uint64_t allocations = 0;
  std::uint64_t driver_allocations = 0;
  std::uint64_t driver_frees = 0;
  std::uint64_t failures = 0;  // that the recorded run did not have
  Bytes peak_reserved_bytes = 0;
  Report report;
};

// How much a trace tells of what its program needs.
enum class Coverage {
  whole,
  partial,     // it lacks the start or the end of the run
  ran_out,     // the run got no further for want of memory
  leaked_out,  // and a leak was the cause
};

struct Tuning {
  Coverage coverage = Coverage::whole;
  Bytes peak_live_bytes = 0;
  // Whole pages. The trace completes on such a card, and not on one that is a page smaller.
  Bytes smallest_limit_bytes = 0;
  Bytes bare_smallest_limit_bytes = 0;   // with no pool
  Bytes pages_smallest_limit_bytes = 0;  // with CUDAPOOL_BACKING=pages
  // If the trace has tensors, they count in those figures in place of PyTorch's cache.
  std::optional<TensorCache::Layout> tensor_cache;
  Bytes peak_tensor_bytes = 0;
  std::optional<Bytes> expandable_smallest_limit_bytes;  // if it has a cache
  std::uint64_t recorded_failures = 0;
  Trial defaults;
  // The fewest driver calls for no more memory than the defaults take.
  Trial best;
  // Those two, and all that no other beats in both memory and calls. Least memory first.
  std::vector<Trial> trials;
};

// Replays the trace from its start.
using Replayer = std::function<Replayed(const ReplaySetup&)>;

// Chooses SIZE and CACHE, and may turn DECAY off; the rest of `base` stays. Throws what `run`
// throws, or std::runtime_error if no card is large enough.
Tuning tune(const ReplaySetup& base, const Replayer& run);

}  // namespace cudapool
