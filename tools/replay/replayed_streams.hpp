// The streams of a replay, and what the trace tells of their progress.
//
// Progress is kept as places in the trace, so a replay with other settings may ask other questions
// than the recorded run did. Within one call, that run's answers also keep their order, since a
// stream may catch up between two questions.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "allocator/pool/allocator.hpp"
#include "profile/ledger/event.hpp"

namespace cudapool {

class ReplayedStreams final : public Progress {
 public:
  // Every event goes through here before it is played.
  void reach(const Event& event) {
    time_us_ = event.time_us;
    thread_ = event.thread;
  }
  // An ordered free may have asked about its stream, and the answer is recorded after it.
  void foresee(const Event& answer);
  // After any event that is a call: its answers are used up.
  void end_call();
  // Plays an event from open_stream to reached, a point or a follow.
  void play(const Event& event, Allocator& allocator);

  // These open one that the trace never did.
  StreamId stream_of(const Event& event, Timeline& timeline);
  StreamId context_of(const Event& event, Timeline& timeline);
  // An allocation or a free has gone into the event's stream.
  void add_work(const Event& event, Timeline& timeline);
  // A plain free has waited for the event's context.
  void pass_context(const Event& event, Timeline& timeline);

  bool idle(const NativeStream& stream) override;
  bool dormant() override { return true; }
  bool mark(const NativeStream& stream, Marker& marker, bool late) override;
  bool reached(const NativeStream& stream, Marker marker) override;
  bool order_after(const NativeStream& /*stream*/, Marker /*marker*/) override { return true; }
  void discard(const NativeStream& /*stream*/, Marker /*marker*/) override {}
  bool wait(const NativeStream& stream) override;

 private:
  using Place = std::uint64_t;

  struct Stream {
    StreamId id = StreamId::none;
    std::shared_ptr<Stream> context;  // null for a context
    bool legacy = false;
    Place work = 0;
    Place passed = 0;
    Place recorded_mark = 0;
    Place replayed_mark = 0;
    std::int64_t busy_at_us = 0;
    std::vector<Action> answers;  // during the call being played
    std::size_t answers_used = 0;
  };
  using Shared = std::shared_ptr<Stream>;

  static Stream& state_of(const NativeStream& stream) {
    return *static_cast<Stream*>(stream.context);
  }
  Shared open(Timeline& timeline, Shared context, std::uint64_t thread);
  Shared& context(const Event& event, Timeline& timeline);
  Stream& stream(const Event& event, Timeline& timeline);
  void keep_busy(Stream& stream);
  void play_order(const Event& event, StreamId stream, Timeline& timeline);
  void add_answer(const Shared& stream, Action answer);
  bool ask(Stream& stream, Place place) const;
  [[nodiscard]] bool has_passed(const Stream& stream, Place place) const;
  [[nodiscard]] bool reachable(const NativeStream& stream) const;

  std::unordered_map<std::uint64_t, Shared> named_;  // by the trace's number
  std::unordered_map<int, Shared> default_contexts_;
  std::unordered_map<int, Shared> default_streams_;
  std::unordered_map<StreamId, Shared> in_timeline_;  // keeps alive what NativeStream points to
  std::map<std::uint64_t, Point> points_;             // by the trace's number
  std::vector<Shared> answered_;
  bool foreseen_ = false;  // the next answer has been given already
  Place place_ = 0;
  std::int64_t time_us_ = 0;
  std::uint64_t thread_ = 0;
};

}  // namespace cudapool
