// Where the program's events were last recorded. Forgetting one is always safe: a stream that waits
// for it then just gets no block by that.
#pragma once

#include <array>

#include "allocator/base/hash_slot.hpp"
#include "allocator/base/spin_lock.hpp"
#include "allocator/streams/observer.hpp"

namespace cudapool {

class EventPoints {
 public:
  // Read before the event is recorded, and given to `note` after.
  [[nodiscard]] std::uint64_t age() const noexcept { return age_.load(); }

  void note(const void* event, Point point, std::uint64_t age) noexcept {
    Slot& slot = slot_of(event);
    const Guard guard{slot.lock};
    slot.event = event;
    slot.point = point;
    slot.age = age;
  }
  // It names no stream if that is not known.
  [[nodiscard]] Point find(const void* event) noexcept {
    Slot& slot = slot_of(event);
    const Guard guard{slot.lock};
    return slot.event == event && slot.age == age() && !is_blind_.load() ? slot.point : Point{};
  }

  void forget(const void* event) noexcept { note(event, {}, 0); }
  // For a call that may record any event.
  void forget_all() noexcept { age_.fetch_add(1); }
  // Another process may record some event at any time.
  void forget_for_good() noexcept { is_blind_.store(true); }

 private:
  static constexpr unsigned slot_bits = 10;

  struct Slot {
    SpinLock lock;
    const void* event GUARDED_BY(lock) = nullptr;
    Point point GUARDED_BY(lock);
    std::uint64_t age GUARDED_BY(lock) = 0;
  };

  Slot& slot_of(const void* event) noexcept {
    return slots_[hash_slot(reinterpret_cast<std::uintptr_t>(event), slot_bits)];
  }

  std::atomic<std::uint64_t> age_{1};
  std::atomic<bool> is_blind_{false};
  std::array<Slot, std::size_t{1} << slot_bits> slots_;
};

}  // namespace cudapool
