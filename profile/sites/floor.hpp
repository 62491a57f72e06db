// The one model of growth. A leak is memory that outlives the step that made it, step after step.
#pragma once

#include <optional>

#include "allocator/base/bytes.hpp"
#include "profile/sites/loops.hpp"

namespace cudapool {

struct Pile {
  Bytes bytes = 0;
  std::uint64_t blocks = 0;  // 0 if they aren't counted
};

// A steady rise of a floor, which kept its pace for as long as the loop that it rose in went on.
struct Rise {
  Milestone first;
  Milestone last;
  Pile gain;
  std::uint64_t rounds = 0;  // in which it rose
  bool in_cycles = false;    // memory was freed between them, which a set-up loop seldom does

  [[nodiscard]] bool ran_a_model() const { return last.model_tensors != first.model_tensors; }
  // False while it may be one pass over a model's layers or weights.
  [[nodiscard]] bool outlasts_a_pass() const;
  // Whether the program has done little since, beside what it did meanwhile.
  [[nodiscard]] bool is_recent(const Milestone& now) const;
  // False once what has followed shows that it was the program's set-up.
  [[nodiscard]] bool stands(const Milestone& now) const;
};

// For each earlier moment, the least that a site has held since. What a step frees again leaves
// no mark on it, however large that was.
class Floor {
 public:
  // At each of the site's allocations, with what its earlier ones have left. `loops` has it
  // already.
  void note(Pile left, const Loops& loops) noexcept;

  [[nodiscard]] Pile top() const { return stairs_.empty() ? Pile{} : stairs_.back().level; }
  // `held` is what the site holds now.
  [[nodiscard]] std::optional<Rise> rise(Pile held, const Loops& loops) const;

 private:
  struct Stair {
    Pile level;
    Milestone reached;
    // These two count the stairs up to here, the forgotten ones too.
    std::uint64_t rises = 0;
    std::uint64_t cycles = 0;
  };
  using Stairs = std::vector<Stair>;

  // Gives the length of the fall: in blocks, or in rises where blocks aren't counted.
  static std::uint64_t lower(Stairs& stairs, Pile level) noexcept;
  void raise(Stairs& stairs, Pile level) const;
  static void forget_one(Stairs& stairs) noexcept;
  [[nodiscard]] bool is_steady(const Stairs& stairs, std::uint64_t end, std::uint64_t fall) const;

  Stairs stairs_;  // lowest first
  Milestone last_;
  SiteId leader_ = SiteId::none;  // when the floor last rose
  std::uint64_t longest_fall_ = 0;
  Bytes highest_ = 0;
  Bytes deepest_fall_ = 0;  // below what had been the highest
};

}  // namespace cudapool
