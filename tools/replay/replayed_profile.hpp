// Feeds a replay's events to the ledger, on the trace's clock, and keeps its last failure.
#pragma once

#include "profile/ledger/lookout.hpp"
#include "tools/replay/replayed_memory.hpp"

namespace cudapool {

class ReplayedProfile {
 public:
  // `is_what_if` if the card is another than the recorded one.
  ReplayedProfile(const TraceFacts& facts, Allocator& allocator, bool is_what_if)
      : facts_{facts}, is_what_if_{is_what_if}, allocator_{allocator}, ledger_{allocator, [this] {
                                                                                 return now_;
                                                                               }} {}

  [[nodiscard]] Ledger& ledger() { return ledger_; }
  // Before each event is played.
  void reach(const Event& event);
  // `event` has the replay's own address and source.
  void allocated(Event event, bool has_spilled);

  void tick();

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
  void look(Device& device, bool by_clock);

  const TraceFacts& facts_;
  const bool is_what_if_;
  Allocator& allocator_;
  Moment now_;
  Ledger ledger_;
  Lookout lookout_{ledger_};
  std::vector<Outlook> outlooks_;
  bool cache_was_refused_ = false;  // since the last tensor
  bool was_recorded_ = false;       // the recorded program met the last failure too
  std::vector<Event> spilled_for_cache_;
  bool has_inherited_ = false;
  std::optional<Failure> failure_;
  std::uint64_t failures_ = 0;
  bool is_final_ = false;
};

}  // namespace cudapool
