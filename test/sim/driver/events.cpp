// Events, on streams and on whole contexts.
#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

Step stamp(Event& event) {
  event.capture = nullptr;
  event.time = std::make_shared<std::chrono::steady_clock::time_point>();
  return {Work::marker, [time = event.time] { *time = std::chrono::steady_clock::now(); }};
}

std::shared_ptr<Event> event_for(CUevent handle, Context& context) {
  auto event = machine().events.at(handle);
  require(&event->context.lock()->root() == &context.root(), CUDA_ERROR_INVALID_HANDLE);
  return event;
}

void record_event(CUevent handle, CUstream stream_handle) {
  const auto stream = working_stream(stream_handle);
  const auto event = event_for(handle, *context_of(*stream));
  if (stream->capture) {
    event->capture = stream->capture;
    event->clock = stream->clock;
  } else {
    // With no time to take, an event only notes the end of its stream's own work.
    event->mark = enqueue(*stream, stamp(*event), (event->flags & CU_EVENT_DISABLE_TIMING) == 0);
  }
}

std::shared_ptr<Event> awaitable_event(CUevent handle) {
  auto event = machine().events.at(handle);
  require_no_fault(*event->context.lock());
  if (event->capture) spoil(*event->capture, CUDA_ERROR_CAPTURED_EVENT);
  forbid_unsafe_call();
  return event;
}

CUresult elapsed_time(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  const auto start = machine().events.at(start_handle);
  const auto end = machine().events.at(end_handle);
  const bool timed = ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) == 0;
  require(timed && start->time && end->time, CUDA_ERROR_INVALID_HANDLE);
  if (!poll({start->mark, end->mark})) return CUDA_ERROR_NOT_READY;
  out(milliseconds) = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return enter(__func__, [&] {
    require(handle != nullptr && flags < 2 * CU_EVENT_INTERPROCESS);
    const auto event = std::make_shared<Event>();
    event->context = working_context();
    event->flags = flags;
    *handle = machine().events.add(event);
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return enter(__func__, [&] { machine().events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return enter(__func__, [&] { record_event(handle, stream); });
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags) {
  return enter(__func__, [&] {
    require(flags == CU_EVENT_RECORD_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    record_event(handle, stream);
  });
}

CUresult cuEventQuery(CUevent handle) {
  return enter(__func__, [&] {
    const auto event = awaitable_event(handle);
    return poll({event->mark}) ? event->context.lock()->root().fault : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return enter(__func__, [&] {
    const auto event = awaitable_event(handle);
    const auto context = event->context.lock();
    finish(event->mark);
    shrink_pools_to_thresholds();
    require_no_fault(*context);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return enter(__func__, [&] { return elapsed_time(milliseconds, start, end); });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return enter(__func__, [&] { return elapsed_time(milliseconds, start, end); });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  return enter(__func__, [&] {
    require(flags <= CU_EVENT_WAIT_EXTERNAL);
    const auto stream = working_stream(stream_handle);
    const auto event = machine().events.at(handle);
    if (event->capture) {
      join_capture(stream, *event);
    } else if (!stream->capture) {
      enqueue(*stream, {Work::marker, {}, {event->mark}});
    } else if (event->time && flags != CU_EVENT_WAIT_EXTERNAL) {
      spoil(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
  });
}

CUresult cuCtxRecordEvent(CUcontext context_handle, CUevent handle) {
  return enter(__func__, [&] {
    const auto context = working_context(context_handle);
    const auto event = event_for(handle, *context);
    forbid_during_any_capture(*context);
    Step step = stamp(*event);
    step.after = unfinished_work(*context);
    event->mark = enqueue(*make_stream(*context, CU_STREAM_NON_BLOCKING), std::move(step));
  });
}

CUresult cuCtxWaitEvent(CUcontext context_handle, CUevent handle) {
  return enter(__func__, [&] {
    const auto context = working_context(context_handle);
    const auto event = machine().events.at(handle);
    if (event->capture) spoil(*event->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    forbid_during_any_capture(*context);
    for (const auto& [key, member] : machine().contexts.all()) {
      if (member != context && member->primary != context) continue;
      push(member->barrier, {Work::marker, {}, {event->mark}});
    }
  });
}

}  // extern "C"
}  // namespace cudapool::sim
