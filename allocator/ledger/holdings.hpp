// The record of every block that the driver serves in the pool's place.
#pragma once

#include <functional>
#include <map>

#include "allocator/base/locking.hpp"
#include "allocator/heap/block.hpp"

namespace cudapool {

struct Source;

class Holdings {
 public:
  struct Entry {
    Record record;
    Source* source = nullptr;  // only a label here
    bool own_pool = false;     // from a memory pool that the program made
  };
  // An entry that has left the table. Empty if there was none. Putting it back can't fail.
  using Taken = std::map<Address, Entry>::node_type;

  // Gives the record its serial number. False if the host is out of memory.
  bool add(Address address, const Entry& entry) noexcept;
  // Null if there is no such entry.
  [[nodiscard]] Source* source_of(Address address) noexcept;
  Taken take(Address address) noexcept;
  // Any that has a byte in the range.
  Taken take_one_in(Address begin, Bytes bytes) noexcept;
  void put_back(Taken taken) noexcept;
  void set_tag(Address address, Tag tag) noexcept;

  // These two call `visit` under the lock.
  void for_each(const std::function<void(Address, const Entry&)>& visit);
  void remove_if(const std::function<bool(const Entry&)>& visit) noexcept;

 private:
  Mutex mutex_;
  std::map<Address, Entry> entries_ GUARDED_BY(mutex_);
  std::uint64_t serial_ GUARDED_BY(mutex_) = 0;
};

}  // namespace cudapool
