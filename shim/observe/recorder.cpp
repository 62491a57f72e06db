#include "shim/observe/recorder.hpp"

#include "allocator/base/timed_wait.hpp"
#include "shim/driver/issued_work.hpp"
#include "shim/driver/stream_progress.hpp"
#include "shim/observe/adapter.hpp"
#include "shim/python/interpreter.hpp"

namespace cudapool {
namespace {

// A lone thread pauses while decay runs, so that the two have an order. If that takes longer than
// this, a replay may differ slightly.
constexpr std::chrono::milliseconds longest_pause{50};

constexpr std::uint64_t number_of(StreamId stream) { return static_cast<std::uint64_t>(stream); }

Action action_of(StreamObserver::Step step) {
  constexpr std::array in_order{Action::close_stream,  Action::close_stream, Action::end_context,
                                Action::begin_capture, Action::end_capture,  Action::idle,
                                Action::busy,          Action::mark,         Action::reached};
  return in_order[static_cast<std::size_t>(step)];
}

std::uint8_t flags_of(const Request& request) {
  return (request.own_pool ? Event::own_pool : 0) | (request.unpooled ? Event::unpooled : 0);
}

}  // namespace

Event Recorder::own_event(const Source& source, Action action, Bytes bytes) noexcept {
  Event event = event_in(source, action, bytes);
  event.thread = thread_number();
  return event;
}

void Recorder::write(Event event) noexcept {
  if (!begun_ || writer_.stopped()) return;
  event.time_us = clock_.microseconds();
  writer_.write(event);
  if (!event.has(Event::inherited) && save_budget_.take(event.time_us)) save();
}

[[gnu::flatten]] void Recorder::allocated(const Source& source, const Request& request,
                                          Address address, SiteId site, Scope scope) noexcept {
  Event event = own_event(source, Action::allocate, request.bytes);
  event.flags = flags_of(request) | Event::flags_for(scope);
  event.site = site;
  event.stream = number_of(request.stream);
  event.address = address;
  std::unique_lock guard{lock_};
  // Growth is judged against the program's work, so a replay needs that closely, but not exactly.
  constexpr std::uint64_t work_error = 256;
  if (const std::uint64_t work = issued_work.count(); work > work_ + work_ / work_error)
    write({.action = Action::work, .bytes = work_ = work});
  write(event);
  if (site != SiteId::none) note_site(site);
  one_thread_ = one_thread_ && (!begun_ || event.thread == first_thread_);
  at_work_ = true;
  const bool is_due = begun_ && checkpoint_is_due();
  guard.unlock();
  if (is_due) checkpoint();
  if (pause_.load(std::memory_order_relaxed) == Pause::asked) pause_for_tick();
}

// Decay in the midst of a call would leave a replay to guess which came first. A thread that was
// at work since the last tick may be in a slow call or off its core, so it gets time to come by.
void Recorder::tick(std::chrono::milliseconds since_start) noexcept {
  std::unique_lock guard{lock_};
  const bool ask = begun_ && one_thread_ && !writer_.stopped();
  const auto patience =
      std::exchange(at_work_, false) ? longest_pause : std::chrono::milliseconds{1};
  guard.unlock();
  if (ask) pause_.store(Pause::asked);
  wait_until([&] { return pause_.load() != Pause::asked; }, patience);
  allocator_.tick(since_start);
  happened({.action = Action::tick, .bytes = static_cast<Bytes>(since_start.count())});
  pause_.store(Pause::none);
}

[[gnu::noinline]] void Recorder::pause_for_tick() noexcept {
  Pause asked = Pause::asked;
  if (!pause_.compare_exchange_strong(asked, Pause::taken)) return;
  const QuietWrites not_cancelled;
  wait_until([&] { return pause_.load() != Pause::taken; }, longest_pause);
}

[[gnu::flatten]] void Recorder::freeing(Address address, StreamId stream) noexcept {
  const Event::Flag plain = FrameworkCall::is_for_cache() ? Event::for_cache : Event::Flag{};
  const Event event{.action = Action::free,
                    .flags = stream != StreamId::none ? Event::ordered : plain,
                    .thread = thread_number(),
                    .stream = number_of(stream),
                    .address = address};
  const bool is_ending = follows_python_ && python_is_ending();
  const std::lock_guard guard{lock_};
  if (is_ending && !std::exchange(is_shut_down_, true)) {
    write({.action = Action::work, .bytes = work_ = issued_work.count()});
    write({.action = Action::shutdown});
  }
  write(event);
}

void Recorder::happened(const Event& event) noexcept {
  Event own = event;
  own.thread = thread_number();
  std::unique_lock guard{lock_};
  write(own);
  if (!begun_ || !checkpoint_is_due()) return;
  guard.unlock();
  checkpoint();
}

void Recorder::failed(const Source& source, const Request& request, bool for_cache,
                      SiteId site) noexcept {
  Event event = own_event(source, Action::fail, request.bytes);
  event.flags = flags_of(request) | (for_cache ? Event::for_cache : 0);
  event.stream = number_of(request.stream);
  event.site = site;
  if (site != SiteId::none) {
    const std::lock_guard guard{lock_};
    note_site(site);
  }
  happened(event);
  // The program may abort now.
  catch_up();
}

void Recorder::trimmed(const Source& source, const ReclaimGoal& goal) noexcept {
  Event event = event_in(source, Action::trim, goal.keep);
  if (goal.spares_reserve) event.flags = Event::settled;
  happened(event);
}

void Recorder::observed(Device& device, Bytes free) noexcept {
  const Bytes room = free + device.budget().held();
  const std::lock_guard guard{lock_};
  const auto known = rooms_.find(device.ordinal());
  if (known != rooms_.end() && std::exchange(known->second, room) == room) return;
  write({.action = Action::room, .device = device.ordinal(), .bytes = room});
}

// A replay grants what fits in the room last seen, and the driver may have found more since.
void Recorder::granted(const Source& source) noexcept {
  const Bytes held = source.budget.held();
  const std::lock_guard guard{lock_};
  const auto known = rooms_.find(source.device.ordinal());
  if (known == rooms_.end() || held <= known->second) return;
  known->second = held;
  write({.action = Action::room, .device = known->first, .bytes = held});
}

void Recorder::refused(const Source& source, bool by_its_pool) noexcept {
  Event event = own_event(source, Action::refusal, source.budget.held());
  event.flags = by_its_pool ? Event::unpooled : 0;
  const std::lock_guard guard{lock_};
  write(event);
}

void Recorder::neighbours_gave(Device& device, Bytes bytes) noexcept {
  const std::lock_guard guard{lock_};
  write({.action = Action::gift, .device = device.ordinal(), .bytes = bytes});
}

void Recorder::resized(const Source& source) noexcept try {
  const std::lock_guard guard{lock_};
  write(sizes_[source.number] = own_event(source, Action::resize, source.measured.load()));
} catch (const std::bad_alloc&) {
  return;
}

void Recorder::keeping(const Source& source, Bytes bytes) noexcept try {
  const std::lock_guard guard{lock_};
  write(sizes_[source.number] = own_event(source, Action::threshold, bytes));
} catch (const std::bad_alloc&) {
  return;
}

void Recorder::ordered(Action action, StreamId stream, Epoch point) noexcept {
  const std::lock_guard guard{lock_};
  write({.action = action, .thread = thread_number(), .stream = number_of(stream), .bytes = point});
}

void Recorder::read(const Device& device, const Reading& reading) noexcept try {
  const std::lock_guard guard{lock_};
  if (std::exchange(readings_[device.ordinal()], reading) == reading) return;
  write(reading_event(device.ordinal(), reading));
} catch (const std::bad_alloc&) {
  return;
}

void Recorder::worked() noexcept {
  const std::uint64_t work = issued_work.count();
  const std::lock_guard guard{lock_};
  if (std::exchange(work_, work) != work) write({.action = Action::work, .bytes = work});
}

void Recorder::dropping(const Source& source) noexcept {
  const std::lock_guard guard{lock_};
  sizes_.erase(source.number);
  write(own_event(source, Action::end_pool, 0));
}

void Recorder::opened(StreamId stream, StreamId context, const NativeStream& native) noexcept try {
  const Event event{.action = Action::open_stream,
                    .flags = handle_of(native) == CU_STREAM_LEGACY ? Event::legacy : Event::Flag{},
                    .thread = native.thread,
                    .stream = number_of(stream),
                    .context = number_of(context)};
  const std::lock_guard guard{lock_};
  write(event);
  open_streams_[event.stream] = event;
} catch (const std::bad_alloc&) {
  return;
}

void Recorder::stepped(Step step, StreamId stream) noexcept {
  const Event event{.action = action_of(step),
                    .flags = step == Step::lost ? Event::lost : Event::Flag{},
                    .thread = thread_number(),
                    .stream = number_of(stream)};
  const std::lock_guard guard{lock_};
  write(event);
  if (step == Step::capture_began) ++captures_;
  if (step == Step::capture_ended) --captures_;
  if (step == Step::closed || step == Step::lost) open_streams_.erase(event.stream);
  if (step != Step::abandoned) return;
  std::erase_if(open_streams_, [&](const auto& open) {
    return open.first == event.stream || open.second.context == event.stream;
  });
}

}  // namespace cudapool
