// The driver's async pool holds memory in pages of 32 MiB, and a chunk in use pins all that it
// touches. The driver packs new blocks together, where blocks in cached chunks could lie anywhere.
//
// A chunk's place in those pages is taken to follow the chunk before it, as it does while the
// driver's pool grows. Its real address would make decisions that no replay could repeat.
#pragma once

#include <array>

#include "allocator/pool/block.hpp"

namespace cudapool {

class PagePins {
 public:
  static constexpr Bytes page_bytes = 32_MiB;

  void add(Chunk& chunk) {
    chunk.position = next_.fetch_add(chunk.size(), std::memory_order_relaxed);
  }

  // What the pinned pages hold besides chunks in use.
  [[nodiscard]] Bytes stranded() const {
    return std::max<std::int64_t>(stranded_.load(std::memory_order_relaxed), 0);
  }

  // How much an idle chunk would add to that.
  [[nodiscard]] Bytes cost_of(const Chunk& chunk) {
    Bytes cost = 0;
    for_each_end(chunk, [&](auto& used, std::int32_t bytes) {
      if (used.load(std::memory_order_relaxed) == 0) cost += page_bytes - bytes;
    });
    return cost;
  }

  void pin(const Chunk& chunk) { change(chunk, 1); }
  void unpin(const Chunk& chunk) { change(chunk, -1); }

 private:
  void change(const Chunk& chunk, std::int32_t sign) {
    const auto rest = [](std::int64_t used) {
      return used == 0 ? 0 : std::int64_t{page_bytes} - used;
    };
    std::int64_t added = 0;
    for_each_end(chunk, [&](auto& used, std::int32_t bytes) {
      const std::int32_t before = used.fetch_add(sign * bytes, std::memory_order_relaxed);
      added += rest(before + sign * bytes) - rest(before);
    });
    stranded_.fetch_add(added, std::memory_order_relaxed);
  }

  // Only its first and last pages can be shared.
  template <typename Visit>
  void for_each_end(const Chunk& chunk, const Visit& visit) {
    const Bytes begin = chunk.position;
    const Bytes end = begin + chunk.size();
    const Bytes split = std::min(end, round_up(begin, page_bytes));
    const Bytes last = std::max(split, round_down(end, page_bytes));
    if (split != begin) visit(page_of(begin), static_cast<std::int32_t>(split - begin));
    if (last != end) visit(page_of(last), static_cast<std::int32_t>(end - last));
  }

  // Positions that lie 512 GiB apart share a counter.
  std::atomic<std::int32_t>& page_of(Bytes address) {
    return used_[address / page_bytes % used_.size()];
  }

  std::atomic<Bytes> next_{0};
  alignas(64) std::atomic<std::int64_t> stranded_{0};
  alignas(64) std::array<std::atomic<std::int32_t>, 16384> used_{};
};

}  // namespace cudapool
