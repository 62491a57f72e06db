// Unused address ranges, which merge when they touch. Each operation takes O(log n), but first_fit.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace cudapool {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::uint64_t end() const { return start + size; }
};

class Ranges {
 public:
  // Ranges never merge across a multiple of `seam`, unless that is 0.
  explicit Ranges(std::uint64_t seam = 0) : seam_{seam} {}

  // The smallest that is large enough, and of those the lowest from `start` on.
  [[nodiscard]] std::optional<Range> best_fit(std::uint64_t size, std::uint64_t start = 0) const {
    const auto fit = by_size_.lower_bound({size, start});
    if (fit == by_size_.end()) return std::nullopt;
    return Range{fit->second, fit->first};
  }

  [[nodiscard]] std::optional<Range> first_fit(std::uint64_t size) const {
    for (const auto& [start, length] : by_start_) {
      if (length >= size) return Range{start, length};
    }
    return std::nullopt;
  }

  // The range that has all of `part`.
  [[nodiscard]] std::optional<Range> around(Range part) const {
    const auto after = by_start_.upper_bound(part.start);
    if (after == by_start_.begin()) return std::nullopt;
    const Range whole{std::prev(after)->first, std::prev(after)->second};
    return part.end() <= whole.end() ? std::optional{whole} : std::nullopt;
  }

  // False, with no change, unless all of it is unused.
  bool cut(Range part) {
    const std::optional<Range> whole = around(part);
    if (!whole) return false;
    remove(*whole);
    add({whole->start, part.start - whole->start});
    add({part.end(), whole->end() - part.end()});
    return true;
  }

  // By best fit.
  std::optional<std::uint64_t> take(std::uint64_t size) {
    const std::optional<Range> fit = best_fit(size);
    if (!fit) return std::nullopt;
    remove(*fit);
    add({fit->start + size, fit->size - size});
    return fit->start;
  }

  // Returns the range after merging.
  Range give(Range range) {
    const auto after = by_start_.find(range.end());
    if (after != by_start_.end() && may_merge_at(after->first)) {
      range.size += after->second;
      remove({after->first, after->second});
    }
    const auto next = by_start_.lower_bound(range.start);
    if (next != by_start_.begin() && may_merge_at(range.start)) {
      const Range before{std::prev(next)->first, std::prev(next)->second};
      if (before.end() == range.start) {
        remove(before);
        range = {before.start, before.size + range.size};
      }
    }
    add(range);
    return range;
  }

 private:
  [[nodiscard]] bool may_merge_at(std::uint64_t address) const {
    return seam_ == 0 || address % seam_ != 0;
  }

  void add(Range range) {
    if (range.size == 0) return;
    by_start_.emplace(range.start, range.size);
    by_size_.emplace(range.size, range.start);
  }

  void remove(Range range) {
    by_start_.erase(range.start);
    by_size_.erase({range.size, range.start});
  }

  std::uint64_t seam_;
  std::map<std::uint64_t, std::uint64_t> by_start_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
};

}  // namespace cudapool
