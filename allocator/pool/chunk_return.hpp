// Gives a pool's idle chunks back to the driver: those that every stream is known to have passed.
// No arena may be locked. `may_wait` is Backing::release's.
#pragma once

#include "allocator/pool/pool.hpp"

namespace cudapool {

// All of them, for as long as that leaves the pool with `keep` bytes.
void return_chunks(Pool& pool, Bytes keep, bool from_reserve, bool may_wait) noexcept;
// The longest idle one outside the reserve, if it is unwanted or has been idle since `latest_ms` or
// before. False if none went.
bool return_oldest_chunk(Pool& pool, std::int64_t latest_ms, bool may_wait) noexcept;
// The same, if the pool is over its allowance or the chunk is overdue.
bool trim_one_chunk(Pool& pool, bool may_wait) noexcept;
// Whether a chunk is that old, passed or not.
bool has_stale_chunk(Pool& pool, std::int64_t latest_ms) noexcept;

}  // namespace cudapool
