// Remembers where blocks were cut, so that most frees need no walk of a tree.
#pragma once

#include <array>

#include "allocator/base/hash_slot.hpp"
#include "allocator/heap/block.hpp"

namespace cudapool {

// A hint is never taken back. It points into its arena's slab, and is checked when it is used: a
// node that has gone back to the slab names no chunk.
class BlockHints {
 public:
  void remember(Block& block) { slots_[slot_of(block.address())] = &block; }

  // The block, of any state, that covers an address in `chunk`.
  [[nodiscard]] Block& block_at(Chunk& chunk, Address address) const {
    const Bytes offset = address - chunk.base();
    Block* hint = slots_[slot_of(address)];
    const bool right = hint != nullptr && hint->chunk == &chunk && hint->offset == offset;
    return right ? *hint : chunk.block_at(offset);
  }

 private:
  static constexpr unsigned slot_bits = 12;

  static std::size_t slot_of(Address address) { return hash_slot(raw(address), slot_bits); }

  std::array<Block*, std::size_t{1} << slot_bits> slots_{};
};

}  // namespace cudapool
