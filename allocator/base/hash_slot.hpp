#pragma once

#include <cstddef>
#include <cstdint>

namespace cudapool {

// The key's place in a table of 2^bits slots. The factor, 2^64 over the golden ratio, spreads keys
// that differ only in a few bits, as aligned addresses and sizes do.
constexpr std::size_t hash_slot(std::uint64_t key, unsigned bits) {
  return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

}  // namespace cudapool
