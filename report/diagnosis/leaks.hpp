// From what the sites hold to the lists in a report.
#pragma once

#include <functional>

#include "report/diagnosis/site_ledger.hpp"
#include "report/report.hpp"

namespace cudapool {

struct SiteDescription {
  std::vector<Frame> frames;  // folded
  std::string framework;      // whose cache made the call, if any did
  bool suppressed = false;
};
// What it returns must outlive the call that it is passed to.
using DescribeSite = std::function<const SiteDescription&(SiteId)>;

// Equal for the same lines, or the same cache, in different stacks or processes.
std::string site_key(const std::string& framework, const std::vector<Frame>& frames, Kind kind);

// Largest first. Sites with the same source lines become one, as do those of one framework's cache.
std::vector<Leak> by_line(const std::vector<Holding>& holdings, const DescribeSite& describe);

// Adds the leaks and the sites at the peak to a report that has its pools and GPUs.
void add_leaks(Report& report, const SiteLedger& ledger, Moment now, const DescribeSite& describe);

// What the blocks of `where` compete for: a card, or else the pinned or the managed memory.
struct Memory {
  Where where;
  bool within_limit = false;  // only what the limit binds

  [[nodiscard]] bool holds(Where other) const;
};

// The live blocks in one memory.
struct Census {
  std::vector<Holding> holdings;  // the untraced blocks are one, with no site
  // Held by sites that keep growing, other than suppressed ones and frameworks' caches.
  // Untraced blocks are taken to be like the traced ones.
  Bytes growing_bytes = 0;
  Bytes step_bytes = 0;  // one more block from each of those sites
  bool in_cycles = false;
};
// The live figures count untraced blocks too.
Census take_census(const std::vector<Holding>& holdings, Memory memory, Bytes live_bytes,
                   std::uint64_t live_blocks, const DescribeSite& describe);

}  // namespace cudapool
