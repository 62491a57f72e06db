// Address space that is backed on touch and stays mapped, so work on freed memory cannot crash.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "test/sim/driver/refusal.hpp"
#include "tools/replay/card_model.hpp"

namespace cudapool::sim {

constexpr std::uint64_t page_bytes = CardModel::page_bytes;

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

class Space;

// Owns a piece of a Space.
class Region {
 public:
  Region(Space& space, CUdeviceptr address, std::uint64_t bytes)
      : space_(space), address_(address), bytes_(bytes) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  CUdeviceptr address() const { return address_; }
  std::uint64_t bytes() const { return bytes_; }
  // The whole pages that it lies in.
  CUdeviceptr first_page() const { return address_ / page_bytes * page_bytes; }
  std::uint64_t paged_bytes() const { return round_up(bytes_, page_bytes); }

  // Moves those pages into a file that other processes can map, and returns its descriptor.
  int share();
  // Shows another process's file in those pages.
  void map(int file, std::uint64_t offset);

 private:
  Space& space_;
  CUdeviceptr address_;
  std::uint64_t bytes_;
};

class Space {
 public:
  explicit Space(std::uint64_t capacity) : capacity_(capacity) {}

  // Null when full. A large region reads as zero; a small one keeps what was there.
  std::shared_ptr<Region> take(std::uint64_t bytes);

  bool contains(CUdeviceptr address) const { return address - base_ < span_; }
  std::uint64_t capacity() const { return capacity_; }
  std::uint64_t used_bytes() const { return model_ ? model_->used_bytes() : 0; }
  std::uint64_t peak_bytes() const { return model_ ? model_->peak_bytes() : 0; }
  std::uint64_t free_bytes() const { return capacity_ - used_bytes(); }

 private:
  friend class Region;
  void reserve_addresses();

  std::uint64_t capacity_;
  CUdeviceptr base_ = 0;
  std::uint64_t span_ = 0;
  std::optional<CardModel> model_;
  std::map<CUdeviceptr, int> files_;  // By first page; -1 for another process's file.
};

// Card memory that is taken but has no address of its own: a pool's pages, an array, a stack.
class Ballast {
 public:
  explicit Ballast(Space& card) : card_(&card) {}

  // Rounds up to pages. False, with no change, if the card lacks the room.
  bool resize(std::uint64_t bytes);
  std::uint64_t bytes() const { return bytes_; }

 private:
  Space* card_;
  std::uint64_t bytes_ = 0;
  std::vector<std::shared_ptr<Region>> pieces_;
};

}  // namespace cudapool::sim
