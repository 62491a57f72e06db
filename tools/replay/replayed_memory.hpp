// The driver's side of a replay: cards, and the memory that the pools take from them.
#pragma once

#include "allocator/pool/allocator.hpp"
#include "report/diagnosis/card_use.hpp"
#include "tools/replay/card_model.hpp"
#include "tools/replay/replay.hpp"
#include "tools/replay/replayed_streams.hpp"

namespace cudapool {

// What all the memory of one replay shares.
struct ReplayedDriver {
  struct Change {
    Reservation reservation;
    bool acquired = false;
  };
  struct Refusals {
    std::multiset<Bytes> unused;
    Bytes least = Budget::unlimited;
  };
  static constexpr Bytes address_span = Bytes{1} << 46U;

  ReplayedStreams streams;
  CardModel addresses{address_span, Bytes{1} << 40U, address_span};
  // The observer may throw, so it hears of these once the allocator has returned.
  std::vector<Change> changes;
  // What the recorded driver would not let a budget hold, during the call being played.
  std::map<const Budget*, Refusals> refusals;
  Bytes most_held = 0;  // on any one card
};

// As the trace describes it, with what else lay on it; or, if `modelled`, empty and in pages.
class ReplayedCard final : public Card {
 public:
  ReplayedCard(Allocator& allocator, int ordinal, Usage first, bool modelled);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] bool is_modelled() const { return pages_.has_value(); }
  void set_room(Bytes bytes);
  [[nodiscard]] Bytes room() const { return room_; }
  // Gives what `give_back` takes.
  std::optional<std::uint64_t> take(Kind kind, Bytes bytes);
  void give_back(std::uint64_t pages);

  Usage usage() override;
  void keep_spare(Bytes /*bytes*/) override {}
  void trim_spare(bool /*all*/) override {}
  std::chrono::nanoseconds now() override { return {}; }

  Bytes live_bytes = 0;  // of all that is asked for by size
  Reading reading;
  CardLevel level;  // as last told
  CardUse use;

 private:
  Bytes total_;
  Bytes room_;
  std::optional<CardModel> pages_;
  Device& device_;
};

// One source with its backing, which also serves the calls that the pool forwards.
class ReplayedPool final : public Backing {
 public:
  ReplayedPool(Allocator& allocator, ReplayedDriver& driver, ReplayedCard& card, Kind kind);

  [[nodiscard]] Source& source() const { return source_; }
  [[nodiscard]] ReplayedCard& card() const { return card_; }
  Grant forward(Bytes bytes) { return take(bytes, footprint_of(bytes, source_.traits())); }
  // The context has ended, and its memory with it.
  void end(Allocator& allocator);

  Grant acquire(Bytes bytes, const NativeStream* /*stream*/) override { return take(bytes, bytes); }
  bool release(Address address, const NativeStream* stream, bool may_wait) override;

 private:
  struct Held {
    Bytes footprint = 0;
    std::uint64_t pages = 0;
  };

  bool driver_has_room();
  Grant take(Bytes bytes, Bytes footprint);

  ReplayedDriver& driver_;
  ReplayedCard& card_;
  Source& source_;
  std::map<Address, Held> held_;
};

}  // namespace cudapool
