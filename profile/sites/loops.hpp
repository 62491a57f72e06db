// Finds a program's loops and steps in the order of its allocations.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/findings/frame.hpp"

namespace cudapool {

// A leak can fill a card in a millisecond, so progress is measured in the program's own calls too.
struct Moment {
  std::uint64_t calls = 0;  // allocations so far, in the whole process
  std::int64_t ms = 0;
  std::uint64_t work = 0;  // launches, copies and the like so far
};

// Where a tensor was made. A layer is a model that another model has called.
enum class Scope : std::uint8_t { outside, model, layer };

// What the whole process had done at one moment. Only blocks with a site are counted singly.
struct Milestone {
  std::uint64_t calls = 0;  // allocations and work
  std::int64_t ms = 0;
  std::uint64_t frees = 0;
  std::uint64_t laps = 0;           // of the innermost loop
  std::uint64_t steps = 0;          // returns from a model's layers to the code outside it
  std::uint64_t model_tensors = 0;  // made inside a model
  std::uint64_t live_tensors = 0;
};

class Loops {
 public:
  // Makes room for a site, which no other member does.
  void expect(SiteId site);
  void reach(Moment now) noexcept;
  void allocated(SiteId site, Scope scope, bool is_tensor) noexcept;
  void freed(SiteId site, bool is_tensor) noexcept;

  [[nodiscard]] const Milestone& progress() const { return progress_; }
  // A site that stands for the loop that the program is in: the last to come round without the
  // one before it. A site whose blocks are never freed can't be it, since it may stop by itself.
  [[nodiscard]] SiteId leader() const { return leader_; }
  // The `calls` at a site's last allocation.
  [[nodiscard]] std::uint64_t last_seen(SiteId site) const;

 private:
  struct Visits {
    std::uint64_t last = 0;  // its place among all allocations
    std::uint64_t last_calls = 0;
    bool frees = false;
    bool has_just_freed = false;
  };

  Visits& visits_of(SiteId site) { return visits_[static_cast<std::size_t>(site)]; }

  std::vector<Visits> visits_;  // by site
  Milestone progress_;
  std::uint64_t allocations_ = 0;
  SiteId leader_ = SiteId::none;
  bool was_in_layer_ = false;
};

}  // namespace cudapool
