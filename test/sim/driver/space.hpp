// Address space that is backed on touch and stays mapped, so work on freed memory cannot crash.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "test/sim/driver/pages.hpp"
#include "test/sim/driver/refusal.hpp"

namespace cudapool::sim {

// Memory that reads as zero, at `where` unless that is null. Null on failure.
void* map_blank(void* where, std::uint64_t bytes);
bool map_file(CUdeviceptr where, std::uint64_t bytes, int file, std::uint64_t offset);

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
  CUdeviceptr first_page() const { return round_down(address_, page_bytes); }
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
  // Whether it has more addresses than memory, so that their fragmentation does not matter.
  enum class Spare { ample, none };

  explicit Space(std::uint64_t capacity, Spare spare = Spare::ample)
      : budget_(capacity), spare_(spare) {}

  // Null when full. New pages read as zero; a place in a shared page keeps what was there.
  std::shared_ptr<Region> take(std::uint64_t bytes);

  bool contains(CUdeviceptr address) const { return address - base_ < span_; }
  Budget& budget() { return budget_; }

 private:
  friend class Region;
  void reserve_addresses();

  Budget budget_;
  Spare spare_;
  CUdeviceptr base_ = 0;
  std::uint64_t span_ = 0;
  std::optional<PageAllocator> pages_;
  std::map<CUdeviceptr, int> files_;  // By first page; -1 for another process's file.
};

}  // namespace cudapool::sim
