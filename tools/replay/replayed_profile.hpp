// Feeds a replay's events to the ledger, on the trace's clock, and keeps its last failure.
#pragma once

#include "profile/ledger/ledger.hpp"
#include "tools/replay/replayed_memory.hpp"

namespace cudapool {

class ReplayedProfile {
 public:
  ReplayedProfile(const TraceFacts& facts, Allocator& allocator)
      : facts_{facts}, ledger_{allocator, [this] { return now_; }} {}

  [[nodiscard]] Ledger& ledger() { return ledger_; }
  // Before each event is played.
  void reach(const Event& event);
  // `event` has the replay's own address and source.
  void allocated(Event event, bool has_spilled);

  // `pool` has just refused `event`.
  void failed_in_replay(const Event& event, const ReplayedPool& pool) {
    examine(event, pool, &pool.card().reading);
  }
  // `event` failed in the recorded run, on a card that the replay can't stand for.
  void failed_in_recording(const Event& event, const ReplayedPool& pool);
  // The program would have ended at the last failure, so later ones are not examined.
  void make_failure_final() { is_final_ = true; }

  // At the end of the trace, when its sites are known. The report has its cards and its seconds.
  void add_to(Report& report);

 private:
  Failure* examine(const Event& event, const ReplayedPool& pool, const Reading* reading);

  const TraceFacts& facts_;
  Moment now_;
  Ledger ledger_;
  std::vector<Event> spilled_for_cache_;
  bool has_inherited_ = false;
  std::optional<Failure> failure_;
  std::uint64_t failures_ = 0;
  bool is_final_ = false;
};

}  // namespace cudapool
