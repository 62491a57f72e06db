// What cuMemCreate makes: bytes that have no address until they are mapped.
#pragma once

#include <memory>

#include "test/sim/driver/pages.hpp"
#include "test/sim/driver/refusal.hpp"

namespace cudapool::sim {

struct Device;

// A sparse file in memory. It holds any number of handles behind one descriptor.
class PageFile {
 public:
  PageFile();
  // Takes the descriptor over.
  explicit PageFile(int descriptor);
  PageFile(const PageFile&) = delete;
  PageFile& operator=(const PageFile&) = delete;
  ~PageFile();

  // The offset of that many new bytes, which read as zero.
  std::uint64_t extend(std::uint64_t bytes);
  void discard(std::uint64_t offset, std::uint64_t bytes) const;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::uint64_t length_ = 0;
};

// It lives while a handle or a mapping refers to it.
struct PhysicalMemory {
  PhysicalMemory(Device& owner, Budget& budget, std::uint64_t size)
      : device(owner), bytes(size), pages(budget) {}
  ~PhysicalMemory();

  void map_at(CUdeviceptr address) const;

  Device& device;
  std::uint64_t bytes;
  Ballast pages;
  std::shared_ptr<PageFile> file;
  std::uint64_t offset = 0;
  unsigned references = 0;           // Creations, retains and imports that are not released.
  CUmemAllocationProp properties{};  // As given to cuMemCreate. Imported memory has none.
  bool on_host = false;
  bool exportable = false;
  bool has_own_file = false;  // Which other processes may hold too.
};

}  // namespace cudapool::sim
