// Supplies a pool with pages, mapped under ranges of addresses. Any idle handle can go back.
#pragma once

#include <optional>

#include "allocator/pool/pages/page_store.hpp"
#include "allocator/pool/pool.hpp"

namespace cudapool {

struct WantedPages {
  Bytes bytes = Budget::unlimited;
  bool no_more = false;  // than that, where whole handles don't add up to it
  bool from_reserve = false;
  std::optional<std::int64_t> unused_after_ms{};
  // Free blocks that touch this are about to be used.
  Address spared{};
  Bytes spared_bytes = 0;
};

class PageSupply final : public Supply {
 public:
  PageSupply(Pool& pool, Services& services)
      : pool_{pool}, services_{services}, store_{pool.source(), pool.stock(), services} {}

  Grant grow(const Request& request, PoolArena& home, bool is_full) noexcept override;
  Address reserve(Bytes bytes) noexcept override;
  void reclaim(const ReclaimGoal& goal) noexcept override;
  void trim() noexcept override;
  void trim_for(const Pool& crowded, std::int64_t latest_ms) noexcept override;
  void decay(std::int64_t stale_before_ms) noexcept override;
  void drop(PoolArena& arena) noexcept override HOLDING(arena.lock);

  [[nodiscard]] PageStore& store() { return store_; }
  // Gives the bytes that went.
  Bytes give_back(const WantedPages& wanted) noexcept;

 private:
  bool unmap(PoolArena& arena, Block& block, Span span) HOLDING(arena.lock);
  Bytes return_from(PoolArena& arena, WantedPages wanted) HOLDING(arena.lock);
  // Whether more could go if the streams were known to have passed their frees.
  bool has_pending(const WantedPages& wanted) noexcept;

  Pool& pool_;
  Services& services_;
  PageStore store_;
};

}  // namespace cudapool
