// Finds the chunk of an address with no lock and no write.
#pragma once

#include <array>

#include "allocator/base/locking.hpp"
#include "allocator/base/slab.hpp"
#include "allocator/heap/block.hpp"

namespace cudapool {

class ChunkMap {
 public:
  // At most two chunks larger than a page touch any one page. Smaller ones, which only managed
  // memory has, are kept in a tree under a lock.
  static constexpr unsigned page_bits = 20;

  ChunkMap() = default;
  ChunkMap(const ChunkMap&) = delete;
  ChunkMap& operator=(const ChunkMap&) = delete;
  ~ChunkMap();

  // The chunk may be recycled at any moment: check it again under its arena's lock.
  [[nodiscard]] Chunk* find(Address address) noexcept {
    const Bytes page = raw(address) >> page_bits;
    if (page >= page_count) return nullptr;
    const Leaf* leaf = leaves_[page >> leaf_bits].load(std::memory_order_acquire);
    if (leaf != nullptr) {
      for (const auto& slot : (*leaf)[page % leaf_pages]) {
        Chunk* chunk = slot.load(std::memory_order_acquire);
        if (chunk != nullptr && chunk->contains(address)) return chunk;
      }
    }
    return has_small_.load(std::memory_order_acquire) ? find_small(address) : nullptr;
  }

  // A chunk for the range, in no arena yet. Null if the host is out of memory.
  Chunk* add(Address begin, Bytes size) noexcept;
  // Hiding comes before the driver may hand out the range again, and can be undone.
  void hide(Chunk& chunk) noexcept;
  void show(Chunk& chunk) noexcept;
  void recycle(Chunk& hidden) noexcept;

 private:
  static constexpr unsigned leaf_bits = 16;
  static constexpr Bytes leaf_pages = Bytes{1} << leaf_bits;
  static constexpr Bytes page_count = Bytes{1} << (50 - page_bits);

  // The chunk that covers the page's first byte, then one that starts inside the page.
  using Page = std::array<std::atomic<Chunk*>, 2>;
  using Leaf = std::array<Page, leaf_pages>;

  struct BaseOf {
    using type = Address;
    Address operator()(const Chunk& chunk) const { return chunk.base(); }
  };
  using SmallChunks = boost::intrusive::multiset<
      Chunk, boost::intrusive::member_hook<Chunk, TreeHook, &Chunk::among_small>,
      boost::intrusive::key_of_value<BaseOf>>;

  static bool is_small(const Chunk& chunk) { return chunk.size() <= Bytes{1} << page_bits; }
  Chunk* make(Address begin, Bytes size) noexcept;
  Chunk* find_small(Address address) noexcept;
  template <typename Visit>
  void for_each_slot(const Chunk& chunk, const Visit& visit) noexcept;

  std::array<std::atomic<Leaf*>, page_count / leaf_pages> leaves_{};
  std::atomic<bool> has_small_{false};
  Mutex mutex_;
  Slab<Chunk, 64> chunks_ GUARDED_BY(mutex_);
  SmallChunks small_ GUARDED_BY(mutex_);
  std::uint64_t next_number_ GUARDED_BY(mutex_) = 1;
};

}  // namespace cudapool
