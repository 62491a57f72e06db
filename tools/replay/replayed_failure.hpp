// The post-mortem of the last allocation that failed in a replay, or in the run that it repeats.
#pragma once

#include "tools/replay/replayed_leaks.hpp"
#include "tools/replay/replayed_memory.hpp"

namespace cudapool {

class ReplayedFailure {
 public:
  ReplayedFailure(const TraceFacts& facts, const ReplayedLeaks& leaks, Survey& survey)
      : facts_{facts}, leaks_{leaks}, survey_{survey} {}

  // `pool` has just refused `event`.
  void in_replay(const Event& event, const ReplayedPool& pool);
  // `event` failed in the recorded run, on a card that the replay can't stand for.
  void in_recording(const Event& event, const ReplayedPool& pool);
  // The program would have ended at the last failure, so later ones are not examined.
  void make_final() { is_final_ = true; }
  // At the end of the trace, when its sites are known.
  void add_to(Report& report) const;

 private:
  bool examine(const Event& event, const ReplayedPool& pool, bool with_card);

  const TraceFacts& facts_;
  const ReplayedLeaks& leaks_;
  Survey& survey_;
  std::optional<PostMortem> failure_;
  bool is_final_ = false;
  bool has_tensors_ = false;
  SiteId site_ = SiteId::none;
  std::vector<Holding> holdings_;
  std::uint64_t failures_ = 0;
};

}  // namespace cudapool
