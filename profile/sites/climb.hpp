// Tells a site that keeps growing from one that made its buffers and kept them.
#pragma once

#include <array>
#include <cstdint>

namespace cudapool {

// A leak can fill a card in a millisecond, so progress is measured in the program's own calls too.
struct Moment {
  std::uint64_t calls = 0;  // allocations so far, in the whole process
  std::int64_t ms = 0;
  std::uint64_t work = 0;  // launches, copies and the like so far
};

// The history of the most blocks that one site has held at once.
class Climb {
 public:
  // `frees` counts the frees of all sites so far.
  void note(std::uint64_t blocks, Moment now, std::uint64_t frees) noexcept;

  [[nodiscard]] bool growing(std::uint64_t blocks, Moment now) const noexcept;
  // Memory was freed between its steps, so it grows in a working loop and not in a set-up loop.
  [[nodiscard]] bool in_cycles() const noexcept { return cycles_ >= least_cycles; }

 private:
  static constexpr std::uint64_t least_cycles = 3;

  [[nodiscard]] std::uint64_t high_after(std::uint64_t calls) const noexcept;

  Moment first_;
  std::int64_t last_high_ms_ = 0;
  std::uint64_t high_ = 0;
  std::uint64_t frees_at_high_ = 0;
  std::uint64_t cycles_ = 0;
  // The high at the end of each stretch of `width_` calls; 0 where it didn't rise.
  std::array<std::uint64_t, 16> highs_{};
  std::uint64_t width_ = 1;
};

}  // namespace cudapool
