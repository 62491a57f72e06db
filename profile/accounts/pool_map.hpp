// Draws chunks, and the mapped parts of ranges, end to end as the line of cells in
// Fragmentation::map.
#pragma once

#include <array>
#include <string>

#include "allocator/heap/block.hpp"

namespace cudapool {

class PoolMap {
 public:
  explicit PoolMap(Bytes total) : total_{total} {}

  // Samples the chunk at a few points, so the cost doesn't grow with its blocks.
  void add(Chunk& chunk) noexcept;
  [[nodiscard]] std::string draw() const;

 private:
  static constexpr std::size_t cell_count = 60;
  static constexpr std::size_t cell_samples = 8;

  struct Cell {
    bool live = false;
    bool idle = false;
    bool starts_chunk = false;
  };

  void add(Chunk& chunk, Span part) noexcept;

  Bytes total_;
  Bytes drawn_ = 0;
  std::size_t sample_ = 0;
  bool after_wide_chunk_ = false;
  std::array<Cell, cell_count> cells_{};
};

}  // namespace cudapool
