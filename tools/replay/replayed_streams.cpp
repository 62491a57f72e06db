#include "tools/replay/replayed_streams.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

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

void ReplayedStreams::add_answer(const Shared& stream, Action answer) {
  if (answer == Action::reached) stream->passed = std::max(stream->passed, stream->recorded_mark);
  if (stream->answers.empty()) answered_.push_back(stream);
  stream->answers.push_back(answer);
}

void ReplayedStreams::foresee(const Event& answer) {
  const auto named = named_.find(answer.stream);
  foreseen_ = named != named_.end();
  if (foreseen_) add_answer(named->second, answer.action);
}

void ReplayedStreams::end_call() {
  // An answer that the free had no use for belongs to the next call.
  foreseen_ =
      foreseen_ && std::any_of(answered_.begin(), answered_.end(),
                               [](const Shared& stream) { return stream->answers_used != 0; });
  for (const Shared& stream : answered_) {
    stream->answers.clear();
    stream->answers_used = 0;
  }
  answered_.clear();
}

void ReplayedStreams::play_order(const Event& event, StreamId stream, Timeline& timeline) {
  // Far more than the library remembers.
  constexpr std::size_t most_points = 1U << 16U;
  if (event.action == Action::point) {
    points_[event.bytes] = timeline.point(stream);
    if (points_.size() > most_points) points_.erase(points_.begin());
  } else if (const auto point = points_.find(event.bytes);
             point != points_.end() && point->second.stream != stream) {
    timeline.follow(stream, point->second);
  }
}

void ReplayedStreams::play(const Event& event, Allocator& allocator) {
  Timeline& timeline = allocator.timeline();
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

  if (event.action == Action::synchronize && event.stream == 0) {
    return allocator.synchronized(StreamId::none, 0);
  }

  const auto named = named_.find(event.stream);
  if (named == named_.end()) return;
  Stream& state = *named->second;
  if (event.action == Action::point || event.action == Action::follow) {
    return play_order(event, state.id, timeline);
  }
  if (event.action == Action::close_stream) timeline.close(state.id, !event.has(Event::lost));
  if (event.action == Action::end_context) timeline.abandon(state.id);
  if (event.action == Action::synchronize) allocator.synchronized(state.id, timeline.close_epoch());
  if (event.action == Action::synchronize || event.action == Action::idle) state.passed = place_;
  if (event.action == Action::busy) {
    // Only work that the trace can't account for moves the stream's end, and with it later marks.
    state.busy_at_us = time_us_;
    if (has_passed(state, state.work)) keep_busy(state);
  }
  if (event.action == Action::mark) state.recorded_mark = place_;
  const bool is_answer = event.action == Action::idle || event.action == Action::busy ||
                         event.action == Action::reached;
  if (is_answer && !std::exchange(foreseen_, false)) add_answer(named->second, event.action);
}

bool ReplayedStreams::ask(Stream& stream, Place place) const {
  if (stream.answers_used == stream.answers.size()) return has_passed(stream, place);
  const Action answer = stream.answers[stream.answers_used++];
  return answer == Action::idle || (answer == Action::reached && has_passed(stream, place));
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

bool ReplayedStreams::idle(const NativeStream& stream) {
  return reachable(stream) && ask(state_of(stream), state_of(stream).work);
}

bool ReplayedStreams::mark(const NativeStream& stream, Marker& marker, bool late) {
  Stream& state = state_of(stream);
  if (!reachable(stream) || (late && state.legacy)) return false;
  state.replayed_mark = state.work;
  marker = &state;
  return true;
}

bool ReplayedStreams::reached(const NativeStream& stream, Marker /*marker*/) {
  return ask(state_of(stream), state_of(stream).replayed_mark);
}

bool ReplayedStreams::wait(const NativeStream& stream) {
  state_of(stream).passed = place_;
  return true;
}

}  // namespace cudapool
