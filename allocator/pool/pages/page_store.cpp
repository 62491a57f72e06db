#include "allocator/pool/pages/page_store.hpp"

namespace cudapool {

Chunk* PageStore::add_range(Bytes size, Band band) noexcept try {
  auto pages = std::make_unique<PageTable>(size);
  const Address begin = backing().reserve(size);
  Chunk* range = begin != Address{} ? services_.chunks.add(begin, size) : nullptr;
  if (range == nullptr) return nullptr;
  range->pages = std::move(pages);
  range->band = band;
  range->unwanted = false;
  range->turns_dirty = !services_.options.clears()       ? TurnsDirty::never
                       : source_.traits().stream_ordered ? TurnsDirty::once_released
                                                         : TurnsDirty::once_passed;
  range->dirty = {};
  return range;
} catch (const std::bad_alloc&) {
  return nullptr;
}

Status PageStore::map(const Block& block, Bytes handle_bytes) noexcept {
  if (!source_.budget.charge(block.size)) return Status::out_of_memory;
  const auto call = [&] { return Grant{backing().map(block.address(), block.size, handle_bytes)}; };
  const Status status =
      source_.ask_driver(*services_.observer, Asker::pool, block.size, call).status;
  status == Status::ok ? stock_.add(block.size, block.chunk->band)
                       : source_.budget.refund(block.size);
  return status;
}

bool PageStore::map_again(Address to, const Block& handle) noexcept {
  return source_.tell_driver(
      [&] { return backing().map_again(to, handle.address(), handle.size); });
}

bool PageStore::unmap(const Block& block, bool was_vacated) noexcept {
  if (!source_.tell_driver([&] { return backing().unmap(block.address(), block.size); })) {
    return false;
  }
  if (!was_vacated) stock_.remove(block.size, block.chunk->band, true);
  return true;
}

}  // namespace cudapool
