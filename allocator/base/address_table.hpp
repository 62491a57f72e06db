// A hash table by address in one array, so that a call touches one or two cache lines.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "allocator/base/address.hpp"
#include "allocator/base/hash_slot.hpp"

namespace cudapool {

// Address 0 is no key.
template <typename Value>
class AddressTable {
 public:
  // False if the address is there already. Changes nothing if it throws std::bad_alloc.
  bool add(Address address, const Value& value) {
    if (2 * count_ >= slots_.size()) [[unlikely]] {
      grow();
    }
    Slot& slot = slots_[place_of(address)];
    if (slot.address == address) return false;
    slot = {address, value};
    ++count_;
    return true;
  }

  Value* find(Address address) noexcept {
    Slot* slot = slots_.empty() ? nullptr : &slots_[place_of(address)];
    return slot != nullptr && slot->address == address ? &slot->value : nullptr;
  }

  // Later entries of the same run move up, so no search ever has a gap to cross.
  std::optional<Value> take(Address address) noexcept {
    std::size_t gap = slots_.empty() ? 0 : place_of(address);
    if (slots_.empty() || slots_[gap].address != address) return std::nullopt;
    const Value value = slots_[gap].value;
    for (std::size_t next = after(gap); slots_[next].address != Address{}; next = after(next)) {
      if (wrapped(next - home_of(slots_[next].address)) < wrapped(next - gap)) continue;
      slots_[gap] = slots_[next];
      gap = next;
    }
    slots_[gap].address = {};
    --count_;
    return value;
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.address != Address{}) visit(slot.address, slot.value);
    }
  }

 private:
  struct Slot {
    Address address{};
    Value value{};
  };

  [[nodiscard]] std::size_t wrapped(std::size_t index) const { return index & (slots_.size() - 1); }
  [[nodiscard]] std::size_t after(std::size_t index) const { return wrapped(index + 1); }
  [[nodiscard]] std::size_t home_of(Address address) const {
    return hash_slot(raw(address), bits_);
  }
  // Its slot, or the empty one where it would go.
  [[nodiscard]] std::size_t place_of(Address address) const {
    std::size_t index = home_of(address);
    while (slots_[index].address != address && slots_[index].address != Address{})
      index = after(index);
    return index;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::size_t{2} << bits_));
    ++bits_;
    for (const Slot& slot : old) {
      if (slot.address != Address{}) slots_[place_of(slot.address)] = slot;
    }
  }

  std::vector<Slot> slots_;
  unsigned bits_ = 5;
  std::size_t count_ = 0;
};

}  // namespace cudapool
