#include "tools/page/sketch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cudapool {
namespace {

constexpr std::size_t haze_stride = Haze::columns + 2;
constexpr std::size_t haze_points = haze_stride * (Haze::rows + 2);

// A box that ends within the microsecond still counts.
double life_of(const Box& box) {
  return std::max(1.0, static_cast<double>(box.to_us) - static_cast<double>(box.from_us));
}

bool covers_more(const Box& one, const Box& other) {
  return life_of(one) * static_cast<double>(one.bytes) >
         life_of(other) * static_cast<double>(other.bytes);
}

double doublings_to_reach(double wanted, double span) {
  double factor = 1;
  while (span * factor < wanted) factor *= 2;
  return factor;
}

}  // namespace

void Haze::add(const Box& box) {
  const auto from = static_cast<double>(box.from_us);
  const auto low = static_cast<double>(box.low);
  const double to = from + life_of(box);
  const double high = low + static_cast<double>(box.bytes);
  if (empty() || to > span_us() || high > span_bytes())
    widen(doublings_to_reach(to, span_us()), doublings_to_reach(high, span_bytes()));
  add_corner(from / cell_us_, low / cell_bytes_, 1);
  add_corner(to / cell_us_, low / cell_bytes_, -1);
  add_corner(from / cell_us_, high / cell_bytes_, -1);
  add_corner(to / cell_us_, high / cell_bytes_, 1);
}

void Haze::add_corner(double column, double row, double weight) {
  const auto left = static_cast<std::size_t>(column);
  const auto below = static_cast<std::size_t>(row);
  const double across = column - static_cast<double>(left);
  const double up = row - static_cast<double>(below);
  const std::size_t point = below * haze_stride + left;
  corners_[point] += weight * (1 - across) * (1 - up);
  corners_[point + 1] += weight * across * (1 - up);
  corners_[point + haze_stride] += weight * (1 - across) * up;
  corners_[point + haze_stride + 1] += weight * across * up;
}

void Haze::widen(double time_factor, double address_factor) {
  const std::vector<double> old = std::exchange(corners_, std::vector<double>(haze_points));
  cell_us_ *= time_factor;
  cell_bytes_ *= address_factor;
  for (std::size_t point = 0; point < old.size(); ++point) {
    if (old[point] == 0) continue;
    const std::size_t row = point / haze_stride;
    add_corner(static_cast<double>(point % haze_stride) / time_factor,
               static_cast<double>(row) / address_factor, old[point]);
  }
}

std::string Haze::cells() const {
  constexpr double rounding_error = 1e-7;
  std::string cells;
  std::vector<double> fills(columns);
  for (std::size_t row = 0; row < rows && !empty(); ++row) {
    double along_row = 0;
    for (std::size_t column = 0; column < columns; ++column) {
      along_row += corners_[row * haze_stride + column];
      fills[column] += along_row;
      const double ninths = std::ceil(9 * std::clamp(fills[column] - rounding_error, 0.0, 1.0));
      cells.push_back(static_cast<char>('0' + static_cast<int>(ninths)));
    }
  }
  return cells;
}

void Sketch::add(const Box& box) {
  if (boxes_.size() == most_boxes) {
    if (!covers_more(box, boxes_.front())) return haze_.add(box);
    std::pop_heap(boxes_.begin(), boxes_.end(), covers_more);
    haze_.add(boxes_.back());
    boxes_.pop_back();
  }
  boxes_.push_back(box);
  std::push_heap(boxes_.begin(), boxes_.end(), covers_more);
}

}  // namespace cudapool
