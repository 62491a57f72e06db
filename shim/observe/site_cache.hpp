// The sites of stacks that have been seen, by fingerprint. Any thread may use it, with no lock.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "allocator/heap/block.hpp"

namespace cudapool {

// An entry is one word: a site in its low bits, and the rest of a fingerprint. The bits that the
// site displaces choose the entry's row.
class SiteCache {
 public:
  static constexpr std::uint64_t most_sites = 0xffff;

  [[nodiscard]] std::optional<SiteId> find(std::uint64_t fingerprint) const noexcept {
    for (const auto& slot : rows_[fingerprint % row_count].slots) {
      const std::uint64_t entry = slot.load(std::memory_order_acquire);
      if (entry == 0) break;
      if ((entry ^ fingerprint) <= most_sites) return static_cast<SiteId>(entry & most_sites);
    }
    return {};
  }

  // A full row forgets its oldest entry. Threads that collide can lose or repeat one, no more.
  void add(std::uint64_t fingerprint, SiteId site) noexcept {
    std::uint64_t entry = (fingerprint & ~most_sites) | static_cast<std::uint64_t>(site);
    for (auto& slot : rows_[fingerprint % row_count].slots) {
      if (entry != 0) entry = slot.exchange(entry, std::memory_order_acq_rel);
    }
  }

 private:
  // A step of a large model has some thousands of stacks.
  static constexpr std::size_t row_count = 4096;
  struct alignas(64) Row {
    std::array<std::atomic<std::uint64_t>, 8> slots{};
  };
  std::array<Row, row_count> rows_{};
};

}  // namespace cudapool
