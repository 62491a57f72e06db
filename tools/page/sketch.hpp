// Any number of boxes in time and address, in bounded memory: the largest are kept one by one, and
// the rest add up to a haze that says how full each cell of a grid is.
#pragma once

#include <string>
#include <vector>

#include "allocator/heap/block.hpp"

namespace cudapool {

struct Box {
  std::int64_t from_us = 0;
  std::int64_t to_us = 0;
  Bytes low = 0;
  Bytes bytes = 0;
  SiteId site = SiteId::none;
};

class Haze {
 public:
  static constexpr std::size_t columns = 1024;
  static constexpr std::size_t rows = 256;

  // O(1), however many cells the box covers.
  void add(const Box& box);

  [[nodiscard]] bool empty() const { return corners_.empty(); }
  [[nodiscard]] double span_us() const { return cell_us_ * columns; }
  [[nodiscard]] double span_bytes() const { return cell_bytes_ * rows; }
  // Row by row from the lowest address: '0' for an empty cell, up to '9' for a full one.
  [[nodiscard]] std::string cells() const;

 private:
  void add_corner(double column, double row, double weight);
  void widen(double time_factor, double address_factor);

  // A corner stands for all that is later and higher, so a cell's fill is the sum of the corners up
  // to it. One between grid points is shared among them, which stays exact as the cells double.
  std::vector<double> corners_;
  double cell_us_ = 1;
  double cell_bytes_ = 1;
};

class Sketch {
 public:
  static constexpr std::size_t most_boxes = 8000;

  void add(const Box& box);
  [[nodiscard]] const std::vector<Box>& boxes() const { return boxes_; }
  [[nodiscard]] const Haze& haze() const { return haze_; }

 private:
  std::vector<Box> boxes_;  // a heap, with the smallest in front
  Haze haze_;
};

}  // namespace cudapool
