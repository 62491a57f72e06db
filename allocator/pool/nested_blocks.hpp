// The blocks that a framework cuts from the memory that it took. There may be one for every
// kernel, so they have a table that is quicker than Holdings.
#pragma once

#include <functional>

#include "allocator/base/address_table.hpp"
#include "allocator/pool/survey.hpp"

namespace cudapool {

// Tells a nested block from the one that it lies in, which may start at the same byte.
constexpr Address as_nested(Address address) {
  return Address{raw(address) | std::uint64_t{1} << 63U};
}
constexpr bool is_nested(Address address) { return address == as_nested(address); }

class NestedBlocks {
 public:
  struct Entry {
    Source* source = nullptr;
    Bytes bytes = 0;
    SiteId site = SiteId::none;

    [[nodiscard]] Record record() const { return {.requested = bytes, .site = site}; }
  };

  NestedBlocks(Survey& survey, Observer& observer) : survey_{survey}, observer_{observer} {}

  // False if the host is out of memory. A block that was at that address is taken to have ended.
  bool add(Address address, const Entry& entry) noexcept;
  std::optional<Entry> remove(Address address) noexcept;
  void set_site(Address address, SiteId site) noexcept;
  // Calls `visit` under the lock.
  void for_each(const std::function<void(Address, const Entry&)>& visit);

 private:
  Survey& survey_;
  Observer& observer_;
  SpinLock lock_;
  AddressTable<Entry> entries_ GUARDED_BY(lock_);
};

}  // namespace cudapool
