// The holes of ranges that cover a whole handle. A heap may have thousands of large holes that
// don't, and every synchronisation looks for pages to give back.
#pragma once

#include <utility>

#include "allocator/heap/holes.hpp"

namespace cudapool {

class UnmappableHoles {
 public:
  // The handles under a hole can't change until it has been erased.
  void insert_if_so(Block& hole) {
    hole.is_unmappable = hole.size >= page_bytes && hole.chunk->is_range() &&
                         !hole.chunk->pages->handles_in(hole.span()).empty();
    if (hole.is_unmappable) tree_.insert(hole);
  }
  void erase(Block& hole) {
    if (std::exchange(hole.is_unmappable, false)) tree_.erase(tree_.iterator_to(hole));
  }

  // The largest at which `stop` holds.
  template <typename Stop>
  Block* find(const Stop& stop) {
    const auto found = std::find_if(tree_.rbegin(), tree_.rend(), stop);
    return found != tree_.rend() ? &*found : nullptr;
  }

 private:
  boost::intrusive::multiset<
      Block, boost::intrusive::member_hook<Block, TreeHook, &Block::among_unmappable>,
      boost::intrusive::compare<Smaller>, boost::intrusive::constant_time_size<false>>
      tree_;
};

}  // namespace cudapool
