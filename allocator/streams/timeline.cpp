#include "allocator/streams/timeline.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "allocator/base/timed_wait.hpp"

namespace cudapool {

Timeline::~Timeline() {
  for (auto& page : pages_) delete page.load(std::memory_order_relaxed);
}

StreamId Timeline::open(const NativeStream& native, StreamId context) noexcept {
  const Guard guard{mutex_};
  if (unused_ == StreamId::none) recycle_closed();
  StreamId stream = unused_;
  if (stream != StreamId::none) {
    unused_ = at(stream).next_unused;
  } else {
    if (count_ == most_streams) return StreamId::none;
    auto& page = pages_[count_ / page_streams];
    if (page.load() == nullptr) page.store(new (std::nothrow) Page);
    if (page.load() == nullptr) return StreamId::none;
    stream = static_cast<StreamId>(count_++);
  }
  Stream& state = at(stream);
  const Guard stream_guard{state.mutex};
  state.life = Life::open;
  state.native = native;
  state.followed = {};
  state.context = context;
  observer_->opened(stream, context, native);
  return stream;
}

void Timeline::close(StreamId stream, bool exists) noexcept {
  const Guard guard{mutex_};
  Stream& state = at(stream);
  const Guard stream_guard{state.mutex};
  if (state.life != Life::open) return;
  if (exists && !capturing()) cover(stream, state);
  state.life = Life::closed;
  ++closed_;
  tell(exists ? Step::closed : Step::lost, stream);
  if (!behind(stream)) recycle(stream, state);
}

void Timeline::abandon(StreamId context) noexcept {
  const Guard guard{mutex_};
  const Epoch closed = close_epoch();
  for (std::size_t index = 1; index < count_; ++index) {
    const auto stream = static_cast<StreamId>(index);
    Stream& state = at(stream);
    const Guard stream_guard{state.mutex};
    if (state.life == Life::unused || (stream != context && state.context != context)) continue;
    state.marker = nullptr;
    finished(stream, closed);
    recycle(stream, state);
  }
  tell(Step::abandoned, context);
}

void Timeline::recycle(StreamId stream, Stream& state) noexcept {
  finished(stream, passed(stream));
  if (state.marker != nullptr) progress_.discard(state.native, state.marker);
  if (state.life == Life::closed) --closed_;
  state.marker = nullptr;
  state.marked = 0;
  state.life = Life::unused;
  state.context = StreamId::none;
  state.next_unused = std::exchange(unused_, stream);
}

// Looks at a few closed streams each time, so that opening stays cheap behind a busy GPU.
void Timeline::recycle_closed() noexcept {
  constexpr std::size_t most_checks = 4;
  std::size_t checks = std::min(closed_, most_checks);
  for (std::size_t seen = 1; seen < count_ && checks != 0; ++seen) {
    sweep_ = sweep_ % (count_ - 1) + 1;
    const auto stream = static_cast<StreamId>(sweep_);
    Stream& state = at(stream);
    const Guard stream_guard{state.mutex};
    if (state.life != Life::closed) continue;
    --checks;
    check_marker(stream, state);
    if (!behind(stream)) recycle(stream, state);
  }
}

NativeStream Timeline::native(StreamId stream) noexcept {
  Stream& state = at(stream);
  const Guard guard{state.mutex};
  return state.native;
}

Epoch Timeline::passed(StreamId stream) noexcept {
  const Stream& state = at(stream);
  const StreamId context = state.context.load();
  const Epoch own = state.passed.load();
  if (context == StreamId::none) return own;
  const Epoch whole = at(context).passed.load();
  // The id may have moved to another context between the two reads.
  return state.context.load() == context ? std::max(own, whole) : own;
}

void Timeline::follow(StreamId stream, Point point) noexcept {
  Stream& state = at(stream);
  const Guard guard{state.mutex};
  Followed& all = state.followed;
  // It takes the place of that stream's last, or else of the oldest.
  auto* place = std::ranges::find(all.begin(), all.end() - 1, point.stream, &Point::stream);
  const Epoch earlier = place->stream == point.stream ? place->epoch : 0;
  std::rotate(all.begin(), place, place + 1);
  all.front() = {point.stream, std::max(earlier, point.epoch)};
  observer_->followed(stream, point);
}

Timeline::Followed Timeline::followed_by(StreamId stream) noexcept {
  Stream& state = at(stream);
  const Guard guard{state.mutex};
  return state.followed;
}

Epoch Timeline::order_after(StreamId stream, StreamId other, bool fresh) noexcept {
  const NativeStream waiter = native(stream);
  Stream& state = at(other);
  const Guard guard{state.mutex};
  if (capturing()) return 0;
  if (fresh && state.life == Life::open && state.noted.load() > state.marked) {
    place_marker(other, state, true);
  }
  return state.marked != 0 && progress_.order_after(waiter, state.marker) ? state.marked : 0;
}

bool Timeline::ask_idle(StreamId stream, const NativeStream& native) noexcept {
  const bool is_idle = progress_.idle(native);
  tell(is_idle ? Step::idle : Step::busy, stream);
  return is_idle;
}

void Timeline::check_marker(StreamId stream, Stream& state) noexcept {
  if (state.marked <= passed(stream)) return;
  const bool reached = progress_.reached(state.native, state.marker);
  if (reached) finished(stream, state.marked);
  tell(reached ? Step::reached : Step::busy, stream);
}

void Timeline::place_marker(StreamId stream, Stream& state, bool late) noexcept {
  const Epoch closed = close_epoch();
  if (!progress_.mark(state.native, state.marker, late)) return;
  state.marked = closed;
  tell(Step::marked, stream);
}

// Makes sure that an event, or the stream's being idle, covers every free so far.
void Timeline::cover(StreamId stream, Stream& state) noexcept {
  if (!behind(stream) || state.noted.load() <= state.marked) return;
  const Epoch closed = close_epoch();
  if (ask_idle(stream, state.native)) return finished(stream, closed);
  place_marker(stream, state, true);
}

void Timeline::poll(StreamId stream) noexcept {
  if (!behind(stream)) return;
  Stream& state = at(stream);
  const Guard guard{state.mutex};
  check_marker(stream, state);
  // Moving an event that is still ahead of the GPU could keep it ahead for ever.
  if (state.life == Life::open && !capturing() && state.marked <= passed(stream))
    cover(stream, state);
}

void Timeline::poll_context_of(StreamId stream) noexcept {
  const StreamId context = at(stream).context.load();
  if (context == StreamId::none || !behind(stream)) return;
  raise(at(context).noted, at(stream).noted.load());
  poll(context);
}

void Timeline::mark(StreamId stream) noexcept {
  Stream& state = at(stream);
  const Guard guard{state.mutex};
  check_marker(stream, state);
  if (state.life == Life::open && (capturing() || state.marked <= passed(stream))) {
    place_marker(stream, state, false);
  }
}

bool Timeline::dormant(StreamId context, bool is_urgent) noexcept {
  return borrow(context, [&](const NativeStream& native) {
    if (is_urgent || progress_.dormant()) return ask_idle(context, native);
    tell(Step::busy, context);
    return false;
  });
}

void Timeline::wait(StreamId stream) noexcept {
  poll(stream);
  if (!behind(stream)) return;
  const Epoch closed = close_epoch();
  const StreamId parent = at(stream).context.load();
  const StreamId context = parent == StreamId::none ? stream : parent;
  const NativeStream whole = native(context);
  outside_capture([&] {
    if (progress_.wait(whole)) finished(context, closed);
  });
}

void Timeline::begin_capture() noexcept {
  has_captured_.store(true);
  {
    const Guard guard{mutex_};
    // Any stream may join a capture, and until the last one ends each free records its own event.
    const bool first = captures_.fetch_add(1) == 0;
    for (std::size_t index = 1; first && index < count_; ++index) {
      const auto stream = static_cast<StreamId>(index);
      Stream& state = at(stream);
      const Guard stream_guard{state.mutex};
      if (state.life == Life::open) cover(stream, state);
    }
    tell(Step::capture_began);
  }
  // A context-wide call that began just before must get past the driver's check for captures.
  // One that takes longer than this is past it and waiting, perhaps for this very thread.
  constexpr std::chrono::milliseconds longest_wait{200};
  wait_until([this] { return context_calls_.load() == 0; }, longest_wait);
}

}  // namespace cudapool
