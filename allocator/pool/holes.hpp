// Free blocks by size.
#pragma once

#include <algorithm>
#include <array>

#include "allocator/pool/block.hpp"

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

class Holes {
 public:
  void insert(Block& block) { tree(block.chunk->band).insert(block); }
  void erase(Block& block) { tree(block.chunk->band).erase(SizeTree::s_iterator_to(block)); }

  // The smallest block in `band` that fits and that `admit` accepts, of the first few tried.
  template <typename Admit>
  Block* best_fit(const Shape& shape, Band band, const Admit& admit) {
    SizeTree& sizes = tree(band);
    auto candidate = sizes.lower_bound(shape.size, Smaller{});
    for (int tried = 0; tried < probes && candidate != sizes.end(); ++tried, ++candidate) {
      if (candidate->size - shape.size >= padding(*candidate, shape) && admit(*candidate)) {
        return &*candidate;
      }
    }
    if (candidate == sizes.end()) return nullptr;
    // A hole this large fits wherever it starts.
    candidate = sizes.lower_bound(shape.size + shape.alignment, Smaller{});
    return candidate != sizes.end() && admit(*candidate) ? &*candidate : nullptr;
  }

  [[nodiscard]] Bytes largest(Band band) const {
    const SizeTree& sizes = trees_[static_cast<std::size_t>(band)];
    return sizes.empty() ? 0 : sizes.rbegin()->size;
  }
  [[nodiscard]] Bytes largest() const {
    return std::max({largest(Band::small), largest(Band::large), largest(Band::reserve)});
  }

  // Whether the trees are sound and `belongs` holds for each block, all of which it is shown.
  template <typename Belongs>
  [[nodiscard]] bool invariant(const Belongs& belongs) const {
    return std::all_of(trees_.begin(), trees_.end(), [&](const SizeTree& sizes) {
      sizes.check();
      return std::is_sorted(sizes.begin(), sizes.end(), Smaller{}) &&
             std::all_of(sizes.begin(), sizes.end(), belongs);
    });
  }

 private:
  static constexpr int probes = 32;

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
  using SizeTree = boost::intrusive::multiset<
      Block, boost::intrusive::member_hook<Block, TreeHook, &Block::by_size>,
      boost::intrusive::compare<Smaller>, boost::intrusive::constant_time_size<false>>;

  SizeTree& tree(Band band) { return trees_[static_cast<std::size_t>(band)]; }

  std::array<SizeTree, band_count> trees_;
};

}  // namespace cudapool
