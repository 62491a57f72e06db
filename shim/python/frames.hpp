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

  [[nodiscard]] Position position() const noexcept {
    constexpr std::uintptr_t tag_bits = 3;  // of a reference, from 3.14
    const auto code = field<std::uintptr_t>(frame_, layout_.frame.code) & ~tag_bits;
    return {reinterpret_cast<Pointer>(code),
            layout_.minor == 10 ? field<int>(frame_, layout_.frame.instruction)
                                : field<std::intptr_t>(frame_, layout_.frame.instruction)};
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
