// Where a source's blocks go when the card or the limit is full. It is a source of its own, counted
// in the same account, whose chunks are as much of the card as there is room for and then host
// pages. It keeps none idle, so later blocks are on the card as soon as they can be.
#pragma once

#include <map>

#include "allocator/pool/source.hpp"

namespace cudapool {

class Spill final : public Backing {
 public:
  // With no `pages` there are no chunks, and the driver serves each block.
  Spill(Source& asked, PageBacking* pages, std::uint32_t number);

  [[nodiscard]] Source& source() { return source_; }
  // Its context has ended, which mapped pages outlive.
  void release_all() noexcept;

  Grant acquire(Bytes bytes) override;
  bool release(Address address, bool may_wait) override;

 private:
  struct Split {
    Bytes on_card = 0;
    Bytes on_host = 0;
  };

  Bytes map_on_card(Address address, Bytes most) noexcept;
  bool map_on_host(Address address, Split split) noexcept;

  PageBacking* const pages_;
  Budget no_bound_{Budget::unlimited / 4, Budget::unlimited, Bytes{0}};
  Source source_;
  Mutex mutex_;
  std::map<Address, Split> chunks_ GUARDED_BY(mutex_);
};

}  // namespace cudapool
