// Where tensors and the blocks that hold them lay, by the addresses in a trace's events.
#pragma once

#include "profile/accounts/nested_blocks.hpp"
#include "profile/ledger/event.hpp"

namespace cudapool {

inline Address place_of_tensor(const Event& tensor) {
  return Address{raw(tensor.address) & ~raw(as_nested(Address{}))};
}

// A trace has a number in place of a handle from cuMemCreate, and doesn't say where it was mapped.
inline bool has_a_place(const Event& block) { return raw(block.address) < std::uint64_t{1} << 62U; }

}  // namespace cudapool
