// Gives a pool's idle pages back to the driver. No arena may be locked.
#pragma once

#include <optional>

#include "allocator/pool/pool.hpp"

namespace cudapool {

struct WantedPages {
  Bytes bytes = Budget::unlimited;
  bool no_more = false;  // than that, where whole handles don't add up to it
  bool from_reserve = false;
  std::optional<std::int64_t> unused_after_ms{};
  // Free blocks that touch this are about to be used.
  Address spared{};
  Bytes spared_bytes = 0;
};

// Only pages that every stream is known to have passed can go. Gives their bytes.
Bytes return_pages(Pool& pool, const WantedPages& wanted) noexcept;
// Whether more could go if the streams were known to have passed their frees.
bool has_pending_pages(Pool& pool, const WantedPages& wanted) noexcept;

}  // namespace cudapool
