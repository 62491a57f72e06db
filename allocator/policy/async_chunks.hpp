// The rules that exist only because async chunks are cut from the driver's own async pool.
#pragma once

#include <algorithm>
#include <array>

#include "allocator/ledger/budget.hpp"
#include "allocator/policy/placement.hpp"
#include "allocator/upstream/card.hpp"

namespace cudapool {

// That pool holds memory in pages of 32 MiB, and a chunk in use pins all that it touches. The
// driver packs new blocks together, where blocks in cached chunks could lie anywhere.
//
// A chunk's place in those pages is taken to follow the chunk before it, as it does while the
// driver's pool grows. Its real address would make decisions that no replay could repeat.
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

// What pinned pages may hold besides blocks. On a small card one block would use up a mere share.
constexpr Bytes most_idle_in_pinned_pages(Bytes capacity) {
  return std::max(most_strandable(capacity), 2 * PagePins::page_bytes);
}

// Once pinned pages hold much besides blocks, a fit that is nearly as good and pins no new page
// beats `best`. `search(largest_hole, admit)` finds one. Others are seldom refused, because a miss
// costs as much as hundreds of hits.
template <typename MostlyIdle, typename Search>
Block* fit_sparing_pages(PagePins& pins, Block& best, Bytes capacity, const MostlyIdle& mostly_idle,
                         const Search& search) {
  constexpr Bytes near_share = 64;
  const auto pins_nothing = [&](const Block& free) {
    return free.chunk->blocks_in_use != 0 || pins.cost_of(*free.chunk) == 0;
  };
  const Bytes most = most_idle_in_pinned_pages(capacity);
  if (pins.stranded() <= most / 2 || pins_nothing(best)) return &best;
  if (Block* near = search(best.size + best.size / near_share, pins_nothing)) return near;
  // A page pinned in place of one just released adds nothing. A run with no release is a program
  // building something that lasts, and the driver would have packed that.
  const bool allowed =
      pins.stranded() <= most || pins.cost_of(*best.chunk) <= pins.released() || !mostly_idle();
  return allowed ? &best : nullptr;
}

// Async chunks share the driver's pages, so only giving them back shows what they would yield.
constexpr bool must_return_to_count_as_free(Bytes cached, bool any_live) {
  return cached != 0 && (!any_live || cached >= PagePins::page_bytes);
}

// While the async pool keeps missing, the driver's keeps its pages: it can remap them, which serves
// sizes that no cached chunk may.
class DriverSpare {
 public:
  explicit DriverSpare(Card& card) : card_{card} {}

  [[nodiscard]] bool is_kept() const { return since_ms_.load() >= 0; }

  void keep(const Budget& budget, std::int64_t now_ms) noexcept {
    // A limit can't count what the driver's pool keeps.
    if (budget.limit() != Budget::unlimited) return;
    if (since_ms_.exchange(now_ms) < 0) card_.keep_spare(budget.capacity() / 2);
  }
  // With `all`, also what the program has told the driver to keep.
  void drop(bool all) noexcept {
    if (since_ms_.exchange(-1) >= 0) card_.keep_spare(0);
    card_.trim_spare(all);
  }
  void decay(std::int64_t stale_before_ms) noexcept {
    if (is_kept() && since_ms_.load() <= stale_before_ms) drop(false);
  }

 private:
  Card& card_;
  std::atomic<std::int64_t> since_ms_{-1};
};

}  // namespace cudapool
