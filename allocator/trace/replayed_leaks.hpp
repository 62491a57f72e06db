// What a replayed program never freed, by site.
#pragma once

#include "allocator/trace/reader.hpp"

namespace cudapool {

class ReplayedLeaks {
 public:
  void allocated(const Event& event);
  void removed(const Event& event);
  void add_to(Report& report, const TraceFacts& facts) const;

 private:
  std::unordered_map<SiteId, Leak> sites_;
};

}  // namespace cudapool
