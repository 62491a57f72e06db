// Maps one pool's pages and unmaps them. It is the only caller of a PageBacking, and is called with
// no arena locked. The blocks that it is given are changing ones.
#pragma once

#include "allocator/pool/stock.hpp"

namespace cudapool {

class PageStore {
 public:
  PageStore(Source& source, Stock& stock, Services& services)
      : source_{source}, stock_{stock}, services_{services} {}

  // A range in no arena yet. Null if the driver has no addresses or the host no memory.
  Chunk* add_range(Bytes size, Band band) noexcept;
  Status map(const Block& block, Bytes handle_bytes) noexcept;
  bool map_again(Address to, const Block& handle) noexcept;
  // A block that was vacated holds no pages of its own.
  bool unmap(const Block& block, bool was_vacated) noexcept;

 private:
  [[nodiscard]] PageBacking& backing() const { return *source_.backings.pages; }

  Source& source_;
  Stock& stock_;
  Services& services_;
};

}  // namespace cudapool
