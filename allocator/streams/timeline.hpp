// Knows which frees each stream has passed, and spends as few events as it can to learn that.
//
// One logical clock serves the process. Whoever is about to learn a stream's progress first closes
// the current epoch; a good answer then covers every free made in that epoch or before.
#pragma once

#include <array>
#include <atomic>

#include "allocator/base/address.hpp"
#include "allocator/base/atomic_max.hpp"
#include "allocator/base/locking.hpp"
#include "allocator/streams/observer.hpp"
#include "allocator/upstream/progress.hpp"

namespace cudapool {

class Timeline {
 public:
  Timeline(Progress& progress, StreamObserver& observer)
      : progress_{progress}, observer_{&observer} {}
  void observe_with(StreamObserver& observer) { observer_ = &observer; }
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  // Opens a context, or with `context` one of its streams. None if the host is out of memory.
  // An id is used again only when all its frees have passed, so a stale one does no harm.
  StreamId open(const NativeStream& native, StreamId context = StreamId::none) noexcept;
  // If the stream no longer exists, only a wait for its context can pass its frees.
  void close(StreamId stream, bool exists = true) noexcept;
  // The context has ended, and its work, streams and events with it.
  void abandon(StreamId context) noexcept;
  [[nodiscard]] StreamId context_of(StreamId stream) noexcept { return at(stream).context.load(); }
  [[nodiscard]] NativeStream native(StreamId stream) noexcept;

  // The epoch of a free, or a new chunk, that follows the work now in `stream`.
  Epoch note(StreamId stream) noexcept {
    const Epoch epoch = clock_.load(std::memory_order_seq_cst);
    Stream& state = at(stream);
    if (state.noted.load(std::memory_order_relaxed) < epoch) raise(state.noted, epoch);
    return epoch;
  }
  [[nodiscard]] Epoch passed(StreamId stream) noexcept;

  // Brackets a wait that the program asked for.
  Epoch close_epoch() noexcept { return clock_.fetch_add(1); }
  void finished(StreamId stream, Epoch closed) noexcept { raise(at(stream).passed, closed); }

  // Before the program records an event in the stream.
  Point point(StreamId stream) noexcept {
    const Point point{stream, close_epoch()};
    observer_->pointed(point);
    return point;
  }
  // The program has made the stream wait for that event.
  void follow(StreamId stream, Point point) noexcept;
  // The latest point in each of the streams that it followed last. The rest name no stream.
  using Followed = std::array<Point, 16>;
  [[nodiscard]] Followed followed_by(StreamId stream) noexcept;
  // Makes `stream`, which the program has named in this call, wait for an event in `other`. Only
  // with `fresh` is one recorded for that. Gives the epoch that it covers, or 0.
  Epoch order_after(StreamId stream, StreamId other, bool fresh) noexcept;

  // Learns what it can without blocking, and leaves an event if the stream is busy.
  void poll(StreamId stream) noexcept;
  // For a stream that can't be reached, such as another thread's: costs an event on the context.
  void poll_context_of(StreamId stream) noexcept;
  // Leaves an event, inside a call in which the program named the stream and it isn't capturing.
  void mark(StreamId stream) noexcept;
  // Waits for the stream's whole context, unless that would ruin a capture.
  void wait(StreamId stream) noexcept;

  // Keeps a stream that the caller doesn't own alive, and out of captures, for one call.
  template <typename Call>
  bool borrow(StreamId stream, const Call& call) {
    Stream& state = at(stream);
    const Guard guard{state.mutex};
    return state.life == Life::open && !capturing() && call(state.native);
  }

  // Whether the context is idle, and likely to stay so. With `is_urgent`, idle is enough.
  bool dormant(StreamId context, bool is_urgent) noexcept;

  void begin_capture() noexcept;
  void end_capture() noexcept {
    captures_.fetch_sub(1);
    tell(Step::capture_ended);
  }
  [[nodiscard]] bool capturing() const noexcept { return captures_.load() != 0; }
  [[nodiscard]] bool has_captured() const noexcept { return has_captured_.load(); }

  // Runs a context-wide call, which would invalidate a capture, unless one is under way.
  template <typename Call>
  bool outside_capture(const Call& call) {
    context_calls_.fetch_add(1);
    const bool allowed = !capturing();
    if (allowed) call();
    context_calls_.fetch_sub(1);
    return allowed;
  }

 private:
  using Step = StreamObserver::Step;
  enum class Life : std::uint8_t { unused, open, closed };

  struct alignas(64) Stream {
    std::atomic<Epoch> noted{0};
    std::atomic<Epoch> passed{0};
    std::atomic<StreamId> context{StreamId::none};
    Mutex mutex;  // taken after mutex_; keeps the handle alive across a driver call
    Life life GUARDED_BY(mutex) = Life::unused;
    NativeStream native GUARDED_BY(mutex);
    Marker marker GUARDED_BY(mutex) = nullptr;
    Epoch marked GUARDED_BY(mutex) = 0;
    Followed followed GUARDED_BY(mutex);  // the latest first
    StreamId next_unused = StreamId::none;
  };

  static constexpr std::size_t page_streams = 64;
  static constexpr std::size_t most_streams = std::size_t{1} << 18U;
  using Page = std::array<Stream, page_streams>;

  static void raise(std::atomic<Epoch>& value, Epoch to) noexcept {
    raise_to(value, to, std::memory_order_seq_cst);
  }

  Stream& at(StreamId stream) noexcept {
    const auto index = static_cast<std::size_t>(stream);
    return (*pages_[index / page_streams].load(std::memory_order_acquire))[index % page_streams];
  }

  bool behind(StreamId stream) noexcept { return at(stream).noted.load() > passed(stream); }
  void tell(Step step, StreamId stream = StreamId::none) noexcept {
    observer_->stepped(step, stream);
  }
  bool ask_idle(StreamId stream, const NativeStream& native) noexcept;
  void check_marker(StreamId stream, Stream& state) noexcept HOLDING(state.mutex);
  void place_marker(StreamId stream, Stream& state, bool late) noexcept HOLDING(state.mutex);
  void cover(StreamId stream, Stream& state) noexcept HOLDING(state.mutex);
  void recycle(StreamId stream, Stream& state) noexcept HOLDING(mutex_, state.mutex);
  void recycle_closed() noexcept HOLDING(mutex_);

  alignas(64) std::atomic<Epoch> clock_{1};
  alignas(64) std::atomic<int> context_calls_{0};
  alignas(64) std::atomic<int> captures_{0};
  std::atomic<bool> has_captured_{false};
  Progress& progress_;
  StreamObserver* observer_;
  std::array<std::atomic<Page*>, most_streams / page_streams> pages_{};

  Mutex mutex_;
  std::size_t count_ GUARDED_BY(mutex_) = 1;  // id 0 is StreamId::none
  StreamId unused_ GUARDED_BY(mutex_) = StreamId::none;
  std::size_t sweep_ GUARDED_BY(mutex_) = 0;
  std::size_t closed_ GUARDED_BY(mutex_) = 0;
};

}  // namespace cudapool
