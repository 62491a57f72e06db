// One request that no idle memory fits, and the pages that are mapped for it. No arena may be
// locked.
#pragma once

#include "allocator/pool/pages/page_supply.hpp"

namespace cudapool {

class PageGrowth {
 public:
  PageGrowth(Pool& pool, PageSupply& supply, Services& services, const Request& request,
             PoolArena& home)
      : pool_{pool},
        supply_{supply},
        services_{services},
        request_{request},
        home_{home},
        shape_{pool.shape_of(request.bytes)} {}

  // With no address and no error, there are no addresses or the host is out of memory.
  Grant grow() noexcept;
  // On a full card, and without waiting for the GPU: takes the blocks that busy streams have freed,
  // and maps their pages side by side if need be.
  Grant gather() noexcept;
  // Maps the request's bytes in a range of their own, as the pool's reserve.
  Address reserve() noexcept;

 private:
  struct Claimed {
    Block* changing = nullptr;
    Address window{};       // where the block is to begin
    bool is_ahead = false;  // it is more than the block needs
  };

  Claimed claim_gap(bool maps_ahead) HOLDING(home_.lock);
  bool set_node_aside() noexcept;
  Chunk* add_range(Bytes bytes, Band band) noexcept;
  void make_way(const Claimed& claimed) noexcept;
  [[nodiscard]] bool is_large_async(Band band) const {
    return band == Band::large && pool_.source().traits().stream_ordered;
  }
  Status map(Block& changing) noexcept;
  Address take_from_other_streams(bool fresh_events) noexcept;
  Block* claim_whole_gap(Bytes bytes, Band band) noexcept;
  Bytes move_handle(PoolArena& from, const Block& target, Bytes moved) noexcept;

  Pool& pool_;
  PageSupply& supply_;
  Services& services_;
  const Request& request_;
  PoolArena& home_;
  const Shape shape_;
};

}  // namespace cudapool
