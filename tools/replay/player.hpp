// Makes the calls that the library's hooks make, in their order. player_blocks.cpp plays the starts
// and ends of blocks, and replay.cpp all else.
#pragma once

#include <tuple>

#include "tools/replay/replayed_profile.hpp"
#include "tools/replay/replayed_tensors.hpp"

namespace cudapool {

class Player {
 public:
  Player(const TraceFacts& facts, const ReplaySetup& setup, ReplayObserver& observer);

  void play(const Event& event, const Event& following);
  [[nodiscard]] bool must_stop() const { return setup_.stop_at_failure && sum_.new_failures != 0; }
  Replayed conclude();

 private:
  struct Placed {
    Address address{};
    ReplayedPool* pool = nullptr;  // null if the allocation failed
    bool has_spilled = false;

    [[nodiscard]] Event as_placed(Event event) const {
      event.address = address;
      event.source = &pool->source();
      return event;
    }
  };

  Timeline& timeline() { return allocator_.timeline(); }
  ReplayedStreams& streams() { return driver_.streams; }
  ReplayedCard& card_of(const Event& event);
  ReplayedPool& pool_of(const Event& event);
  Budget& budget_of(const Event& event) {
    return traits_of(event.kind).on_host()
               ? allocator_.host_budget()
               : allocator_.budget_for(card_of(event).device(), event.kind);
  }
  StreamId order_of(const Event& event) {
    return traits_of(event.kind).stream_ordered ? streams().stream_of(event, timeline())
                                                : StreamId::none;
  }

  [[nodiscard]] bool counts_as_live(const Event& event) const;
  void count_failures(const Event& event);
  void make_call(const Event& event);
  void tick_until(std::int64_t time_us);
  Placed serve(const Event& event);
  Placed hold(const Event& event);
  void resize(const Event& event);
  void add_up_cards();
  void allocate(const Event& event);
  void probe(const Event& event);
  void remove(const Event& event);
  void free(const Event& event, const Placed& block);
  void trim(const Event& event);
  void squeeze(const Event& event);
  void expect_refusal(const Event& event);
  void tell_changes();

  const TraceFacts& facts_;
  const ReplaySetup& setup_;
  ReplayObserver& observer_;
  ReplayedDriver driver_;
  Allocator allocator_;
  ReplayedProfile profile_{facts_, allocator_, setup_.limit_is_card};
  std::map<int, ReplayedCard> cards_;
  std::map<std::tuple<int, Kind, std::uint32_t>, ReplayedPool> pools_;
  ArenaChoice choice_;
  std::vector<Placed> blocks_;
  std::optional<ReplayedTensors> tensors_;
  bool cache_was_refused_ = false;  // since the last tensor
  bool cards_changed_ = false;
  std::int64_t time_us_ = 0;
  Replayed sum_;
};

}  // namespace cudapool
