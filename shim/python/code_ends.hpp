// Tells a code object from an earlier one at the same address. A notebook makes and frees one for
// each cell, often with its name, its file and its table of lines at the old addresses too. Before
// 3.12 nothing in it is unique, and from then on only until the interpreter starts again. So the
// destructor of code objects is wrapped, to count their ends by address.
#pragma once

#include <array>
#include <atomic>

#include "allocator/base/hash_slot.hpp"
#include "shim/python/frames.hpp"

namespace cudapool::python {

// It uses no heap.
class CodeEnds {
 public:
  // Before keys are made for the frames of a thread that has some.
  static void watch(const Thread& thread) noexcept {
    auto* destructor =
        reinterpret_cast<Destructor*>(thread.code_type + thread.layout->header + type_destructor);
    if (__atomic_load_n(destructor, __ATOMIC_ACQUIRE) != &count_and_destroy) wrap(destructor);
  }

  // With the position, it stands for one line for good. The same line may get another key later.
  static std::uint32_t key_of(Position position) noexcept {
    return count_at(position.code).load(std::memory_order_relaxed);
  }

 private:
  using Destructor = void (*)(Pointer code);
  // With fewer slots, a program that calls eval in a loop would often change other code's keys.
  static constexpr unsigned slot_bits = 12;

  static std::atomic<std::uint32_t>& count_at(Pointer code) noexcept {
    return counts_[hash_slot(reinterpret_cast<std::uintptr_t>(code), slot_bits)];
  }
  static void wrap(Destructor* destructor) noexcept;
  static void count_and_destroy(Pointer code);

  static inline constinit std::array<std::atomic<std::uint32_t>, 1U << slot_bits> counts_{};
  static inline constinit std::atomic<Destructor> original_{nullptr};
};

}  // namespace cudapool::python
