// The call sites of the blocks that spilled, for a live run and a replay alike.
#pragma once

#include <map>
#include <mutex>

#include "profile/verdicts/leaks.hpp"

namespace cudapool {

// Any thread may call it. Its lock is a leaf.
class SpillSites {
 public:
  // True for the first.
  bool add(SiteId site, Where where, Bytes bytes) {
    const std::lock_guard guard{mutex_};
    const bool is_first = sites_.empty();
    Holding& holding = sites_[{where.device, where.kind, site}];
    holding.site = site;
    holding.where = where;
    holding.bytes += bytes;
    ++holding.blocks;
    return is_first;
  }

  void add_to(Findings& findings, const DescribeSite& describe) const {
    constexpr std::size_t most_sites = 20;
    for (GpuReport& gpu : findings.gpus) {
      gpu.spill_sites = by_line(on(gpu.device), describe);
      gpu.spill_sites.resize(std::min(gpu.spill_sites.size(), most_sites));
    }
  }

 private:
  std::vector<Holding> on(int device) const {
    const std::lock_guard guard{mutex_};
    std::vector<Holding> holdings;
    for (const auto& [key, holding] : sites_) {
      if (holding.where.device == device) holdings.push_back(holding);
    }
    return holdings;
  }

  mutable std::mutex mutex_;
  std::map<std::tuple<int, Kind, SiteId>, Holding> sites_;
};

}  // namespace cudapool
