// The driver's async pool holds memory in pages of 32 MiB, and a chunk in use pins all that it
// touches. The driver packs new blocks together, where blocks in cached chunks could lie anywhere.
//
// A chunk's place in those pages is taken to follow the chunk before it, as it does while the
// driver's pool grows. Its real address would make decisions that no replay could repeat.
#pragma once

#include <algorithm>
#include <array>

#include "allocator/heap/block.hpp"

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

  // The bytes of pages that were unpinned lately, and in whose place no others have been pinned.
  [[nodiscard]] Bytes released() const { return released_.load(std::memory_order_relaxed); }

  // The bytes of the shared pages that an idle chunk would be the first to pin.
  [[nodiscard]] Bytes cost_of(const Chunk& chunk) {
    Bytes cost = 0;
    for_each_end(chunk, [&](auto& used, std::int32_t /*bytes*/) {
      cost += used.load(std::memory_order_relaxed) == 0 ? page_bytes : 0;
    });
    return cost;
  }

  // Threads may lose each other's changes to `released_`. It is a bounded estimate, and not worth
  // another atomic operation.
  void pin(const Chunk& chunk) {
    const Bytes pages = change(chunk, 1);
    released_.store(minus_or_zero(released(), pages), std::memory_order_relaxed);
  }
  void unpin(const Chunk& chunk, Bytes most_released) {
    const Bytes pages = change(chunk, -1);
    released_.store(std::min(released() + pages, most_released), std::memory_order_relaxed);
  }

 private:
  // Gives the bytes of the pages that this pins or unpins.
  Bytes change(const Chunk& chunk, std::int32_t sign) {
    const auto rest = [](std::int64_t used) {
      return used == 0 ? 0 : std::int64_t{page_bytes} - used;
    };
    std::int64_t added = 0;
    Bytes pages = 0;
    for_each_end(chunk, [&](auto& used, std::int32_t bytes) {
      const std::int32_t before = used.fetch_add(sign * bytes, std::memory_order_relaxed);
      const std::int32_t after = before + sign * bytes;
      added += rest(after) - rest(before);
      pages += before == 0 || after == 0 ? page_bytes : 0;
    });
    stranded_.fetch_add(added, std::memory_order_relaxed);
    return pages;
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
  std::atomic<Bytes> released_{0};
  alignas(64) std::array<std::atomic<std::int32_t>, 16384> used_{};
};

}  // namespace cudapool
