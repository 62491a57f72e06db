// Walks the calling thread's Python frames in place.
#pragma once

#include "shim/python/interpreter.hpp"

namespace cudapool::python {

// A place in the program, for as long as its code object lives.
struct Position {
  Pointer code = nullptr;
  std::intptr_t instruction = 0;  // as the frame has it

  bool operator==(const Position&) const = default;
};

// It uses no heap.
class FrameWalk {
 public:
  explicit FrameWalk(const Thread& thread) noexcept
      : layout_{*thread.layout}, next_{thread.frame}, c_frame_{thread.c_frame} {}

  // Steps to the next frame, innermost first. False if there is none.
  bool advance() noexcept {
    do {
      if (next_ == nullptr || steps_left_-- == 0) return false;
      frame_ = next_;
      next_ = field(frame_, layout_.frame.previous);
    } while (is_marker(frame_));
    return true;
  }

  [[nodiscard]] Pointer frame() const noexcept { return frame_; }

  [[nodiscard]] Position position() const noexcept {
    const Pointer code = reference_in(frame_, layout_.frame.code);
    if (layout_.minor == 10) return {code, field<int>(frame_, layout_.frame.instruction)};
    const auto instruction = field<std::intptr_t>(frame_, layout_.frame.instruction);
    return {code, layout_.frame.copy != 0 ? instruction - shift_of_copy(code) : instruction};
  }

  // If native code called this frame, an address in the native stack frame of the evaluator that
  // runs it, and otherwise 0. It is to be asked once for every frame, or never.
  std::uintptr_t take_evaluator() noexcept {
    if (layout_.minor >= 12) {
      return next_ != nullptr && is_marker(next_) ? reinterpret_cast<std::uintptr_t>(next_) : 0;
    }
    const bool is_entry = layout_.minor == 10 || field<bool>(frame_, layout_.frame.is_entry);
    if (!is_entry || c_frame_ == nullptr) return 0;
    const Pointer own = c_frame_;
    c_frame_ = field(own, layout_.c_frame.previous);
    return reinterpret_cast<std::uintptr_t>(own);
  }

 private:
  // In a free-threaded 3.14 each thread but the first runs its own copy of a code's instructions.
  [[nodiscard]] std::intptr_t shift_of_copy(Pointer code) const noexcept {
    const auto copy = field<std::int32_t>(frame_, layout_.frame.copy);
    if (copy == 0) return 0;
    const Pointer count_and_copies = field(code, layout_.code.copies);
    return field(count_and_copies, sizeof(Pointer) * (1 + copy)) -
           (code + layout_.code.instructions);
  }

  // From 3.12 each run of the evaluator starts with a frame that has no code of the program's, and
  // that lies on the native stack.
  [[nodiscard]] bool is_marker(Pointer frame) const noexcept {
    constexpr char first_marker_owner = 3;
    return layout_.minor >= 12 && field<char>(frame, layout_.frame.owner) >= first_marker_owner;
  }

  const Layout& layout_;
  Pointer frame_ = nullptr;
  Pointer next_;
  Pointer c_frame_;
  int steps_left_ = 16'384;  // bounds the cost of a call from a deep recursion
};

}  // namespace cudapool::python
