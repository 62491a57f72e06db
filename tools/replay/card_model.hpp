// A card's capacity and the driver's rounding, for the simulated GPU, the tests and replay.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace cudapool {

// The driver hands out whole pages, and packs small requests into shared ones. Pages need not be
// neighbours on the card, so a large request fits whenever enough of them are free.
// Every operation takes O(log n). Not thread-safe.
class CardModel {
 public:
  static constexpr std::uint64_t page_bytes = std::uint64_t{2} << 20;
  static constexpr std::uint64_t largest_shared_request = page_bytes / 2;
  static constexpr std::uint64_t alignment = 512;

  // Addresses come from [base, base + span). Both are multiples of a page, and base is not 0.
  explicit CardModel(std::uint64_t capacity, std::uint64_t base = std::uint64_t{1} << 40,
                     std::uint64_t span = std::uint64_t{1} << 62)
      : capacity_(capacity) {
    pages_.give(base, span, /*merge_across_pages=*/true);
  }

  // Nothing for 0 bytes, or when the card is full.
  std::optional<std::uint64_t> allocate(std::uint64_t bytes) {
    if (bytes == 0 || bytes > capacity_) return std::nullopt;
    const bool shared = bytes <= largest_shared_request;
    const std::uint64_t size = round_up(bytes, shared ? alignment : page_bytes);
    if (size < bytes) return std::nullopt;
    const auto address = shared ? take_shared(size) : take_pages(size);
    if (address) sizes_.emplace(*address, size);
    return address;
  }

  // False, with no change, unless `address` is the start of a live allocation.
  bool release(std::uint64_t address) {
    const auto found = sizes_.find(address);
    if (found == sizes_.end()) return false;
    const std::uint64_t size = found->second;
    sizes_.erase(found);
    if (size > largest_shared_request) {
      give_pages(address, size);
    } else if (shared_.give(address, size, /*merge_across_pages=*/false) == page_bytes) {
      const std::uint64_t page = address / page_bytes * page_bytes;
      shared_.remove(page, page_bytes);
      give_pages(page, page_bytes);
    }
    return true;
  }

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t free_bytes() const { return capacity_ - used_; }
  std::uint64_t used_bytes() const { return used_; }
  std::uint64_t peak_bytes() const { return peak_; }
  std::size_t allocations() const { return sizes_.size(); }

 private:
  // Unused address ranges, served by best fit.
  class Ranges {
   public:
    std::optional<std::uint64_t> take(std::uint64_t size) {
      const auto fit = by_size_.lower_bound({size, 0});
      if (fit == by_size_.end()) return std::nullopt;
      const auto [length, start] = *fit;
      remove(start, length);
      if (length > size) add(start + size, length - size);
      return start;
    }

    // Returns the length of the range after merging.
    std::uint64_t give(std::uint64_t start, std::uint64_t size, bool merge_across_pages) {
      const auto may_merge_at = [&](std::uint64_t seam) {
        return merge_across_pages || seam % page_bytes != 0;
      };
      const auto after = by_start_.find(start + size);
      if (after != by_start_.end() && may_merge_at(after->first)) {
        size += after->second;
        remove(after->first, after->second);
      }
      const auto next = by_start_.lower_bound(start);
      if (next != by_start_.begin() && may_merge_at(start)) {
        const auto [before, length] = *std::prev(next);
        if (before + length == start) {
          remove(before, length);
          start = before;
          size += length;
        }
      }
      add(start, size);
      return size;
    }

    void remove(std::uint64_t start, std::uint64_t size) {
      by_start_.erase(start);
      by_size_.erase({size, start});
    }

   private:
    void add(std::uint64_t start, std::uint64_t size) {
      by_start_.emplace(start, size);
      by_size_.emplace(size, start);
    }

    std::map<std::uint64_t, std::uint64_t> by_start_;
    std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
  };

  static std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
    return (bytes + unit - 1) / unit * unit;
  }

  std::optional<std::uint64_t> take_pages(std::uint64_t size) {
    if (size > free_bytes()) return std::nullopt;
    const auto address = pages_.take(size);
    if (!address) return std::nullopt;
    used_ += size;
    peak_ = std::max(peak_, used_);
    return address;
  }

  void give_pages(std::uint64_t address, std::uint64_t size) {
    pages_.give(address, size, /*merge_across_pages=*/true);
    used_ -= size;
  }

  std::optional<std::uint64_t> take_shared(std::uint64_t size) {
    if (const auto address = shared_.take(size)) return address;
    const auto page = take_pages(page_bytes);
    if (page) shared_.give(*page + size, page_bytes - size, /*merge_across_pages=*/false);
    return page;
  }

  std::uint64_t capacity_;
  std::uint64_t used_ = 0;
  std::uint64_t peak_ = 0;
  Ranges pages_;
  Ranges shared_;
  std::map<std::uint64_t, std::uint64_t> sizes_;
};

}  // namespace cudapool
