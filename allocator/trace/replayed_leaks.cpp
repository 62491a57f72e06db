#include "allocator/trace/replayed_leaks.hpp"

#include <algorithm>

namespace cudapool {

void ReplayedLeaks::allocated(const Event& event) {
  Leak& leak = sites_[event.site];
  leak.bytes += event.bytes;
  ++leak.blocks;
}

void ReplayedLeaks::removed(const Event& event) {
  if (event.action == Action::drop) return;
  Leak& leak = sites_[event.site];
  leak.bytes -= event.bytes;
  --leak.blocks;
}

void ReplayedLeaks::add_to(Report& report, const TraceFacts& facts) const {
  for (const auto& [site, leak] : sites_) {
    const auto frames = facts.sites.find(site);
    if (leak.blocks == 0 || frames == facts.sites.end()) continue;
    report.leaks.emplace_back(leak).frames = frames->second;
  }
  std::stable_sort(report.leaks.begin(), report.leaks.end(),
                   [](const Leak& a, const Leak& b) { return a.bytes > b.bytes; });
}

}  // namespace cudapool
