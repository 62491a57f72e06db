#include "allocator/heap/chunk_map.hpp"

#include <cstdlib>

namespace cudapool {

ChunkMap::~ChunkMap() {
  for (auto& leaf : leaves_) std::free(leaf.load(std::memory_order_relaxed));
}

template <typename Visit>
void ChunkMap::for_each_slot(const Chunk& chunk, const Visit& visit) noexcept {
  const Bytes begin = raw(chunk.base());
  const Bytes last = (begin + chunk.size() - 1) >> page_bits;
  for (Bytes page = begin >> page_bits; page <= last; ++page) {
    Leaf& leaf = *leaves_[page >> leaf_bits].load(std::memory_order_acquire);
    visit(leaf[page % leaf_pages][(page << page_bits) < begin ? 1 : 0]);
  }
}

[[gnu::noinline]] Chunk* ChunkMap::find_small(Address address) noexcept {
  const Guard guard{mutex_};
  const auto after = small_.upper_bound(address);
  if (after == small_.begin()) return nullptr;
  Chunk& chunk = *std::prev(after);
  return chunk.contains(address) ? &chunk : nullptr;
}

Chunk* ChunkMap::add(Address begin, Bytes size) noexcept {
  Chunk* chunk = make(begin, size);
  if (chunk != nullptr) show(*chunk);
  return chunk;
}

Chunk* ChunkMap::make(Address begin, Bytes size) noexcept {
  const Bytes last = raw(begin + (size - 1)) >> page_bits;
  if (last >= page_count) return nullptr;
  const Guard guard{mutex_};
  for (Bytes index = raw(begin) >> page_bits >> leaf_bits; index <= last >> leaf_bits; ++index) {
    if (leaves_[index].load(std::memory_order_relaxed) != nullptr) continue;
    // calloc leaves the untouched part of a leaf unbacked.
    auto* leaf = static_cast<Leaf*>(std::calloc(1, sizeof(Leaf)));
    if (leaf == nullptr) return nullptr;
    leaves_[index].store(leaf, std::memory_order_release);
  }
  if (!chunks_.reserve(1)) return nullptr;
  Chunk& chunk = chunks_.take();
  chunk.begin.store(begin, std::memory_order_relaxed);
  chunk.end.store(begin + size, std::memory_order_relaxed);
  chunk.number = next_number_++;
  return &chunk;
}

void ChunkMap::show(Chunk& chunk) noexcept {
  if (is_small(chunk)) {
    const Guard guard{mutex_};
    small_.insert(chunk);
    return has_small_.store(true, std::memory_order_release);
  }
  for_each_slot(chunk, [&](auto& slot) { slot.store(&chunk, std::memory_order_release); });
}

void ChunkMap::hide(Chunk& chunk) noexcept {
  if (is_small(chunk)) {
    const Guard guard{mutex_};
    small_.erase(small_.iterator_to(chunk));
    return;
  }
  for_each_slot(chunk, [&](auto& slot) {
    if (slot.load(std::memory_order_relaxed) == &chunk) {
      slot.store(nullptr, std::memory_order_release);
    }
  });
}

void ChunkMap::recycle(Chunk& hidden) noexcept {
  const Guard guard{mutex_};
  chunks_.put(hidden);
}

}  // namespace cudapool
