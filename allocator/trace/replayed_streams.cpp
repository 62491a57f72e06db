#include "allocator/trace/replayed_streams.hpp"

#include <algorithm>
#include <stdexcept>

namespace cudapool {

ReplayedStreams::Shared ReplayedStreams::open(Timeline& timeline, Shared context,
                                              std::uint64_t thread) {
  auto state = std::make_shared<Stream>();
  if (context != nullptr && context->context != nullptr) {
    throw std::runtime_error("the trace is damaged: it takes a stream for a context");
  }
  state->context = std::move(context);
  const bool is_stream = state->context != nullptr;
  state->id = timeline.open({state.get(), is_stream ? state.get() : nullptr, thread},
                            is_stream ? state->context->id : StreamId::none);
  if (state->id == StreamId::none) throw std::runtime_error("the trace has too many streams");
  return in_timeline_[state->id] = state;
}

ReplayedStreams::Shared& ReplayedStreams::context(const Event& event, Timeline& timeline) {
  Shared& state = event.context != 0 ? named_[event.context] : default_contexts_[event.device];
  if (state == nullptr) state = open(timeline, nullptr, 0);
  return state;
}

ReplayedStreams::Stream& ReplayedStreams::stream(const Event& event, Timeline& timeline) {
  Shared& state = event.stream != 0 ? named_[event.stream] : default_streams_[event.device];
  if (state == nullptr) state = open(timeline, context(event, timeline), 0);
  return *state;
}

StreamId ReplayedStreams::stream_of(const Event& event, Timeline& timeline) {
  return stream(event, timeline).id;
}

StreamId ReplayedStreams::context_of(const Event& event, Timeline& timeline) {
  return context(event, timeline)->id;
}

void ReplayedStreams::add_work(const Event& event, Timeline& timeline) {
  keep_busy(stream(event, timeline));
}

void ReplayedStreams::pass_context(const Event& event, Timeline& timeline) {
  context(event, timeline)->passed = place_;
}

void ReplayedStreams::keep_busy(Stream& stream) {
  ++place_;
  for (Stream* state : {&stream, stream.context.get()}) {
    if (state == nullptr) continue;
    state->work = place_;
    state->busy_at_us = time_us_;
  }
}

void ReplayedStreams::play(const Event& event, Timeline& timeline) {
  if (event.action == Action::begin_capture) return timeline.begin_capture();
  if (event.action == Action::end_capture) {
    if (timeline.capturing()) timeline.end_capture();
    return;
  }
  if (event.action == Action::open_stream) {
    const Shared parent = event.context != 0 ? context(event, timeline) : nullptr;
    const Shared opened = open(timeline, parent, event.thread);
    opened->legacy = event.has(Event::legacy);
    named_[event.stream] = opened;
    return;
  }

  const auto named = named_.find(event.stream);
  if (named == named_.end()) return;
  Stream& state = *named->second;
  if (event.action == Action::close_stream) timeline.close(state.id, !event.has(Event::lost));
  if (event.action == Action::end_context) timeline.abandon(state.id);
  if (event.action == Action::synchronize) timeline.finished(state.id, timeline.close_epoch());
  if (event.action == Action::synchronize || event.action == Action::idle) state.passed = place_;
  if (event.action == Action::busy) keep_busy(state);
  if (event.action == Action::mark) state.recorded_mark = place_;
  if (event.action == Action::reached) state.passed = std::max(state.passed, state.recorded_mark);
}

// Where the recorded run never asked, a stream that has had no work for this long has passed it.
bool ReplayedStreams::has_passed(const Stream& stream, Place place) const {
  constexpr std::int64_t presumed_after_us = 1'000'000;
  return place <= stream.passed || (stream.context != nullptr && place <= stream.context->passed) ||
         time_us_ - stream.busy_at_us >= presumed_after_us;
}

bool ReplayedStreams::reachable(const NativeStream& stream) const {
  return stream.thread == 0 || stream.thread == thread_;
}

bool ReplayedStreams::can_free_on(const NativeStream& stream) const {
  return stream.handle != nullptr && reachable(stream);
}

bool ReplayedStreams::idle(const NativeStream& stream) {
  return reachable(stream) && has_passed(state_of(stream), state_of(stream).work);
}

bool ReplayedStreams::mark(const NativeStream& stream, Marker& marker, bool late) {
  Stream& state = state_of(stream);
  if (!reachable(stream) || (late && state.legacy)) return false;
  state.replayed_mark = state.work;
  marker = &state;
  return true;
}

bool ReplayedStreams::reached(const NativeStream& stream, Marker /*marker*/) {
  return has_passed(state_of(stream), state_of(stream).replayed_mark);
}

bool ReplayedStreams::wait(const NativeStream& stream) {
  state_of(stream).passed = place_;
  return true;
}

}  // namespace cudapool
