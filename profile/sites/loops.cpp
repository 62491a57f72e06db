#include "profile/sites/loops.hpp"

#include <utility>

namespace cudapool {

void Loops::expect(SiteId site) {
  visits_.resize(std::max(visits_.size(), static_cast<std::size_t>(site) + 1));
}

// Threads read the clock before they take their turns here.
void Loops::reach(Moment now) noexcept {
  progress_.calls = std::max(progress_.calls, now.calls + now.work);
  progress_.ms = std::max(progress_.ms, now.ms);
}

[[gnu::hot]] void Loops::allocated(SiteId site, Scope scope, bool is_tensor) noexcept {
  if (is_tensor) ++progress_.live_tensors;
  if (scope != Scope::outside) ++progress_.model_tensors;
  if (scope == Scope::layer) was_in_layer_ = true;
  if (is_tensor && scope == Scope::outside && std::exchange(was_in_layer_, false))
    ++progress_.steps;

  // One operation may make several blocks in a row, and a whole backward pass has one site.
  Visits& own = visits_of(site);
  const bool has_just_freed = std::exchange(own.has_just_freed, false);
  const bool came_round = own.last != allocations_ || (has_just_freed && scope == Scope::outside);
  if (came_round && own.frees && own.last >= visits_of(leader_).last) {
    leader_ = site;
    ++progress_.laps;
  }
  own.last = ++allocations_;
  own.last_calls = progress_.calls;
}

[[gnu::hot]] void Loops::freed(SiteId site, bool is_tensor) noexcept {
  ++progress_.frees;
  if (is_tensor) --progress_.live_tensors;
  visits_of(site).frees = visits_of(site).has_just_freed = true;
}

std::uint64_t Loops::last_seen(SiteId site) const {
  return site != SiteId::none ? visits_[static_cast<std::size_t>(site)].last_calls : 0;
}

}  // namespace cudapool
