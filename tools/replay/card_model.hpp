// A card's capacity and the driver's rounding, for the simulated GPU, the tests and replay.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "tools/replay/ranges.hpp"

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
    pages_.give({base, span});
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
    } else if (shared_.give({address, size}).size == page_bytes) {
      const std::uint64_t page = address / page_bytes * page_bytes;
      shared_.cut({page, page_bytes});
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
    pages_.give({address, size});
    used_ -= size;
  }

  std::optional<std::uint64_t> take_shared(std::uint64_t size) {
    if (const auto address = shared_.take(size)) return address;
    const auto page = take_pages(page_bytes);
    if (page) shared_.give({*page + size, page_bytes - size});
    return page;
  }

  std::uint64_t capacity_;
  std::uint64_t used_ = 0;
  std::uint64_t peak_ = 0;
  Ranges pages_;
  Ranges shared_{page_bytes};
  std::map<std::uint64_t, std::uint64_t> sizes_;
};

}  // namespace cudapool
