#include "profile/verdicts/cause.hpp"

#include <algorithm>
#include <limits>

#include "profile/findings/units.hpp"

namespace cudapool {

void judge(PostMortem& failure) {
  const auto conclude = [&](const char* verdict, const std::string& explanation) {
    failure.verdict = verdict;
    failure.explanation = explanation;
  };
  const Bytes request = failure.request_bytes;
  const std::string whole =
      (failure.at_limit ? "CUDAPOOL_LIMIT (" : "the whole memory (") +
      format_bytes(failure.at_limit ? failure.limit_bytes : failure.total_bytes) + ")";
  // Another tool's log may tell only that the card had room for what the program held.
  const bool is_card_known = failure.total_bytes != 0;
  const Bytes total = is_card_known ? failure.total_bytes : std::numeric_limits<Bytes>::max();
  const Bytes most = failure.at_limit ? failure.limit_bytes : total;
  if (request > most) return conclude("too large", "The request alone is more than " + whole + ".");

  // With no NVML the process's own context is taken for another's, but it is never this large.
  const Bytes outside = failure.at_limit ? 0 : failure.others_bytes;
  const Bytes within_reach = failure.free_bytes + failure.idle_bytes;
  const bool crowded = outside >= std::min(most / 4, 2_GiB) && request <= within_reach + outside;
  const Bytes growing = failure.growing_bytes;
  // Growth is the cause if it holds a quarter of what is live, unless more than that is stranded.
  const bool leaks = growing != 0 && growing >= failure.live_bytes / 4 &&
                     request <= within_reach + growing && (!crowded || growing >= outside / 4);
  const bool is_fragmented = request <= within_reach && failure.stranded_bytes != 0;
  if (leaks && (!is_fragmented || growing >= failure.stranded_bytes)) {
    return conclude("leak", "Sites that keep growing hold " + format_bytes(growing) + ".");
  }
  if (is_fragmented) {
    return conclude("fragmentation",
                    "There is enough in all, but " + format_bytes(failure.stranded_bytes) +
                        " is stranded between live blocks." +
                        (failure.cure.empty() ? "" : " " + failure.cure + " cures that."));
  }
  if (crowded) {
    return conclude("another process", (failure.others_are_known ? "" : "About ") +
                                           format_bytes(outside) + " is held by other processes.");
  }
  if (!is_card_known) {
    return conclude("too large",
                    "In the recorded run, the request didn't fit beside " +
                        format_bytes(failure.live_bytes) +
                        " of live blocks. The trace doesn't tell what else was on the card.");
  }
  conclude("too large", "The request doesn't fit beside the live blocks in " + whole + ".");
}

}  // namespace cudapool
