// How the driver counts memory and places blocks in it. These are numbers only: nothing is mapped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "test/sim/driver/shared_card.hpp"

namespace cudapool::sim {

constexpr std::uint64_t page_bytes = std::uint64_t{2} << 20;
constexpr std::uint64_t largest_small_block = std::uint64_t{1} << 20;
constexpr std::uint64_t block_alignment = 512;

constexpr std::uint64_t round_down(std::uint64_t bytes, std::uint64_t unit) {
  return bytes / unit * unit;
}

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return round_down(bytes + unit - 1, unit);
}

// A count of physical memory. Any page serves any address, so only the count matters.
class Budget {
 public:
  explicit Budget(std::uint64_t capacity) : capacity_(capacity) {}

  // False, with no change, if there is no room.
  bool charge(std::uint64_t bytes);
  void refund(std::uint64_t bytes);
  void share(const std::string& path) { shared_.emplace(path); }
  // Another process gets no more than this one leaves.
  void set_neighbour(std::uint64_t bytes) { neighbour_ = std::min(bytes, capacity_ - used_); }

  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t used_bytes() const { return used_; }
  std::uint64_t peak_bytes() const { return peak_; }
  std::uint64_t free_bytes() const {
    return capacity_ - std::min(capacity_, used_ + neighbour_bytes());
  }
  std::uint64_t neighbour_bytes() const {
    return neighbour_ + (shared_ ? shared_->others().bytes : 0);
  }
  // 0 unless it is a real process.
  int neighbour_pid() const { return shared_ ? shared_->others().pid : 0; }

 private:
  std::uint64_t capacity_;
  std::uint64_t used_ = 0;
  std::uint64_t peak_ = 0;
  std::uint64_t neighbour_ = 0;
  std::optional<SharedCard> shared_;
};

// Memory that is taken but has no address of its own: a pool's pages, an array, a stack.
class Ballast {
 public:
  explicit Ballast(Budget& budget) : budget_(budget) {}
  Ballast(const Ballast&) = delete;
  Ballast& operator=(const Ballast&) = delete;
  ~Ballast() { budget_.refund(bytes_); }

  // Rounds up to pages. False, with no change, if there is no room.
  bool resize(std::uint64_t bytes);
  std::uint64_t bytes() const { return bytes_; }
  const Budget& budget() const { return budget_; }

 private:
  Budget& budget_;
  std::uint64_t bytes_ = 0;
};

// The unused parts of a range. A request gets the lowest that is long enough.
class Gaps {
 public:
  Gaps(std::uint64_t start, std::uint64_t bytes) : ends_{{start, start + bytes}} {}

  std::optional<std::uint64_t> take(std::uint64_t bytes);
  void give(std::uint64_t start, std::uint64_t bytes);

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  // By start.
  std::uint64_t too_long_ = UINT64_MAX;          // No gap has this length: spares a search.
};

// A large block takes whole pages. Small ones share a page, which goes back with the last of them.
class PageAllocator {
 public:
  PageAllocator(Budget& budget, std::uint64_t base, std::uint64_t span)
      : budget_(budget), addresses_(base, span) {}

  std::optional<std::uint64_t> take(std::uint64_t bytes);
  // True if that gave pages back.
  bool give(std::uint64_t address, std::uint64_t bytes);

 private:
  struct SharedPage {
    Gaps gaps;
    std::uint64_t used = 0;
  };

  std::optional<std::uint64_t> take_pages(std::uint64_t bytes);
  std::optional<std::uint64_t> take_from(std::uint64_t page, std::uint64_t bytes);

  Budget& budget_;
  Gaps addresses_;
  std::map<std::uint64_t, SharedPage> shared_;
  std::set<std::uint64_t> not_full_;
};

}  // namespace cudapool::sim
