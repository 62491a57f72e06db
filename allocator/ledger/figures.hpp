// What the allocator knows about one kind of memory on one GPU, at one moment.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "allocator/base/address.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

struct Fragmentation {
  Bytes idle_bytes = 0;
  Bytes stranded_bytes = 0;
  std::uint64_t holes = 0;
  Bytes largest_hole_bytes = 0;
  // The chunks end to end, in about 64 cells: '#' live, '+' partly live, '.' idle, and '|' between
  // chunks that are wide enough to tell apart.
  std::string map;

  [[nodiscard]] double fragmentation() const {
    if (idle_bytes == 0) return 0;
    return 1 - static_cast<double>(largest_hole_bytes) / static_cast<double>(idle_bytes);
  }
};

// The work that the driver would have had with no pool, less what the pool gave it.
struct Spared {
  std::uint64_t mappings = 0;  // times that it would have taken new pages, and given them back
  Bytes mapped_bytes = 0;
};

// In seconds, of the pool's own calls for memory. Infinite if it has made none.
struct Price {
  double per_call = std::numeric_limits<double>::infinity();
  double per_byte = std::numeric_limits<double>::infinity();
};

struct Figures {
  Kind kind = Kind::device;
  std::uint64_t allocations = 0;  // those that succeeded
  std::uint64_t frees = 0;
  std::uint64_t failures = 0;
  std::uint64_t driver_allocations = 0;
  std::uint64_t driver_frees = 0;
  Bytes live_bytes = 0;
  std::uint64_t live_blocks = 0;
  Bytes peak_live_bytes = 0;
  // Taken away unfreed by a reset or a context's end: no longer live, yet never freed.
  Bytes dropped_bytes = 0;
  std::uint64_t dropped_blocks = 0;
  Bytes reserved_bytes = 0;
  Bytes peak_reserved_bytes = 0;
  Fragmentation at_peak;
  Fragmentation at_exit;       // or now, while the program runs
  double driver_seconds = 0;   // spent in the driver's allocations and frees
  double avoided_seconds = 0;  // an estimate of the time that the pool saved
  // Only in the process itself:
  Spared spared{};
  Price least_price{};
};

}  // namespace cudapool
