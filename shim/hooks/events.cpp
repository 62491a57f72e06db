#include "shim/hooks/events.hpp"

namespace cudapool {
namespace {

// Null until the program has made an async call.
Process* process_with_streams() {
  Process* process = Process::running();
  return process != nullptr && process->streams().any() ? process : nullptr;
}

void share_events() {
  if (Process* process = Process::start(); process != nullptr) {
    process->event_points().forget_for_good();
  }
}

}  // namespace

CUresult record_event(CUevent event, CUstream stream, const DriverCall& call) noexcept {
  Process* process = process_with_streams();
  if (process == nullptr) return call();
  EventPoints& points = process->event_points();
  Timeline& timeline = process->timeline();
  points.forget(event);
  const KnownStream* known = process->streams().find_fast(stream);
  if (known == nullptr || timeline.capturing()) return call();
  const std::uint64_t age = points.age();
  const Point point = timeline.point(known->id);
  const CUresult result = call();
  if (result == CUDA_SUCCESS) points.note(event, point, age);
  return result;
}

CUresult wait_for_event(CUstream stream, CUevent event, const DriverCall& call) noexcept {
  Process* process = process_with_streams();
  const Point point = process != nullptr ? process->event_points().find(event) : Point{};
  const CUresult result = call();
  // Another thread may have recorded it again meanwhile.
  if (result != CUDA_SUCCESS || point.stream == StreamId::none || process->timeline().capturing() ||
      process->event_points().find(event) != point) {
    return result;
  }
  const KnownStream* known = process->streams().find_fast(stream);
  if (known == nullptr) {
    const Lifetimes::Hold hold{process->lifetimes()};
    known = process->learn_stream(stream);
  }
  if (known != nullptr && known->id != point.stream) process->timeline().follow(known->id, point);
  return result;
}

void forget_events() noexcept {
  if (Process* process = process_with_streams(); process != nullptr) {
    process->event_points().forget_all();
  }
}

// A new event may have the handle of one that has ended.
CUresult event_create(CUevent* out, unsigned flags) noexcept {
  const CUresult result = retrying<&Driver::cuEventCreate>(out, flags);
  if (result != CUDA_SUCCESS) return result;
  if ((flags & CU_EVENT_INTERPROCESS) != 0) share_events();
  if (Process* process = process_with_streams(); process != nullptr) {
    process->event_points().forget(*out);
  }
  return result;
}

CUresult ipc_open_event_handle(CUevent* out, CUipcEventHandle handle) noexcept {
  share_events();
  return retrying<&Driver::cuIpcOpenEventHandle>(out, handle);
}

}  // namespace cudapool
