// Free blocks by size.
#pragma once

#include <algorithm>
#include <array>

#include "allocator/base/bitmap.hpp"
#include "allocator/heap/block.hpp"

namespace cudapool {

// What a request needs of a hole.
struct Shape {
  Bytes size = 0;
  Bytes alignment = 0;
  Band band = Band::small;
};

// Bytes to skip at the front of `hole`. A chunk's base is aligned, so its offsets decide.
inline Bytes padding(const Block& hole, const Shape& shape) {
  return round_up(hole.offset, shape.alignment) - hole.offset;
}

// Ties never break by address, so that a replay makes the same choices as the run.
struct Smaller {
  bool operator()(const Block& left, const Block& right) const {
    if (left.size != right.size) return left.size < right.size;
    if (left.chunk != right.chunk) return left.chunk->number < right.chunk->number;
    return left.offset < right.offset;
  }
  bool operator()(const Block& block, Bytes size) const { return block.size < size; }
  bool operator()(Bytes size, const Block& block) const { return size < block.size; }
};

// The tree by size is kept in narrow bins, with a bit for each bin that has a block. The order is
// that of one tree, but a search skips its unpredictable upper levels.
class Holes {
 public:
  void insert(Block& block) {
    block.shelf = shelf_of(block);
    block.bin = bin_of(block.size, block.chunk->band);
    Shelf& shelf = shelves_[block.shelf];
    shelf.filled.set(block.bin);
    shelf.trees[block.bin].insert(block);
  }

  void erase(Block& block) {
    Shelf& shelf = shelves_[block.shelf];
    SizeTree& tree = shelf.trees[block.bin];
    auto* header = tree.end().pointed_node();
    // The header points to the first block and to the last.
    if (SizeTree::node_traits::get_left(header) == SizeTree::node_traits::get_right(header)) {
      shelf.filled.clear(block.bin);
      tree.clear();
    } else {
      SizeTree::node_algorithms::erase(header, &block.by_size);
    }
  }

  // The smallest block in `band` that fits and that `admit` accepts, of the first few tried.
  template <typename Admit>
  Block* best_fit(const Shape& shape, Band band, const Admit& admit) {
    Block* piece = best_on(shelves_[static_cast<std::size_t>(band)], shape, band, admit);
    if (band != Band::large || (piece != nullptr && piece->size == shape.size)) return piece;
    Block* whole = best_on(shelves_[whole_chunks], shape, band, admit);
    return whole != nullptr && (piece == nullptr || whole->size < piece->size) ? whole : piece;
  }

  // The first block of at least `least` bytes at which `stop` holds. Each band is searched from its
  // largest down.
  template <typename Stop>
  Block* find_large(Bytes least, const Stop& stop) {
    for (auto shelf = shelves_.rbegin(); shelf != shelves_.rend(); ++shelf) {
      if (Block* found = last_from(*shelf, least, stop); found != nullptr) return found;
    }
    return nullptr;
  }

  [[nodiscard]] Bytes largest_in_reserve() const {
    return shelves_[static_cast<std::size_t>(Band::reserve)].largest();
  }
  [[nodiscard]] Bytes largest() const {
    Bytes most = 0;
    for (const Shelf& shelf : shelves_) most = std::max(most, shelf.largest());
    return most;
  }

  // Whether the trees are sound and `belongs` holds for each block, all of which it is shown.
  template <typename Belongs>
  [[nodiscard]] bool invariant(const Belongs& belongs) const {
    for (const Shelf& shelf : shelves_) {
      for (unsigned bin = 0; bin < bins; ++bin) {
        const SizeTree& tree = shelf.trees[bin];
        tree.check();
        const auto in_place = [&](const Block& block) {
          return block.bin == bin && bin_of(block.size, block.chunk->band) == bin &&
                 block.shelf == shelf_of(block) && &shelves_[block.shelf] == &shelf &&
                 belongs(block);
        };
        if (tree.empty() == shelf.filled.has(bin) ||
            !std::is_sorted(tree.begin(), tree.end(), Smaller{}) ||
            !std::all_of(tree.begin(), tree.end(), in_place)) {
          return false;
        }
      }
    }
    return true;
  }

 private:
  static constexpr int probes = 32;
  static constexpr unsigned bins = 256;
  // Idle large chunks have a shelf of their own, or unusable remainders would hide them.
  static constexpr std::uint8_t whole_chunks = band_count;

  using SizeTree = boost::intrusive::multiset<
      Block, boost::intrusive::member_hook<Block, TreeHook, &Block::by_size>,
      boost::intrusive::compare<Smaller>, boost::intrusive::constant_time_size<false>>;

  struct Shelf {
    Bitmap<bins> filled;
    std::array<SizeTree, bins> trees;

    [[nodiscard]] Bytes largest() const {
      return filled.empty() ? 0 : trees[filled.last()].rbegin()->size;
    }
  };

  // Bins are one unit wide at first, then 2^step_bits to an octave. That spreads the sizes that
  // each band can hold over all its bins.
  static std::uint8_t bin_of(Bytes size, Band band) {
    struct Scale {
      std::uint8_t unit_bits;
      std::uint8_t step_bits;
    };
    static constexpr std::array<Scale, band_count> scales{{{9, 5}, {16, 4}, {9, 3}}};
    const auto [unit_bits, step_bits] = scales[static_cast<std::size_t>(band)];
    const Bytes units = size >> unit_bits;
    const Bytes octave = 63 - __builtin_clzll(units >> step_bits | 1U);
    return std::min<Bytes>((octave << step_bits) + (units >> octave), bins - 1);
  }

  static std::uint8_t shelf_of(const Block& block) {
    const Chunk& chunk = *block.chunk;
    const bool whole = chunk.band == Band::large && block.size == chunk.size();
    return whole ? whole_chunks : static_cast<std::uint8_t>(chunk.band);
  }

  template <typename Admit>
  static Block* best_on(Shelf& shelf, const Shape& shape, Band band, const Admit& admit) {
    if (shelf.filled.empty()) return nullptr;
    int tries = probes;
    Block* fit = first_from(shelf, shape.size, band, [&](const Block& block) {
      return --tries == 0 || (block.size - shape.size >= padding(block, shape) && admit(block));
    });
    if (tries != 0) return fit;
    // A hole this large fits wherever it starts.
    fit = first_from(shelf, shape.size + shape.alignment, band, [](const Block&) { return true; });
    return fit != nullptr && admit(*fit) ? fit : nullptr;
  }

  // The first block of at least `size` bytes at which `stop` holds.
  template <typename Stop>
  static Block* first_from(Shelf& shelf, Bytes size, Band band, const Stop& stop) {
    const unsigned first = bin_of(size, band);
    for (unsigned bin = first; (bin = shelf.filled.first_from(bin)) != bins; ++bin) {
      SizeTree& tree = shelf.trees[bin];
      auto block = tree.begin();
      if (block->size < size) block = tree.lower_bound(size, Smaller{});
      for (; block != tree.end(); ++block) {
        if (stop(*block)) return &*block;
      }
    }
    return nullptr;
  }

  template <typename Stop>
  static Block* last_from(Shelf& shelf, Bytes least, const Stop& stop) {
    for (unsigned bin = shelf.filled.empty() ? 0 : shelf.filled.last() + 1; bin-- != 0;) {
      if (!shelf.filled.has(bin)) continue;
      for (auto block = shelf.trees[bin].rbegin(); block != shelf.trees[bin].rend(); ++block) {
        if (block->size < least) return nullptr;
        if (stop(*block)) return &*block;
      }
    }
    return nullptr;
  }

  std::array<Shelf, band_count + 1> shelves_;
};

}  // namespace cudapool
