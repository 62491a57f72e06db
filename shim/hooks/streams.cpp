#include "shim/hooks/streams.hpp"

namespace cudapool {
namespace {

// `find` gives the id of what the wait covers, or none.
template <typename Find, typename Wait>
CUresult settling(const Find& find, const Wait& wait) {
  Process* process = Process::running();
  if (process == nullptr) return wait();
  const StreamId id = process->streams().any() ? find(*process) : StreamId::none;
  const Epoch closed = id != StreamId::none ? process->timeline().close_epoch() : 0;
  const CUresult result = wait();
  if (result != CUDA_SUCCESS) {
    process->note_error();
  } else if (process->streams().any()) {
    process->allocator().synchronized(id, closed);
    process->profiler().record(&Recorder::synchronized, id);
  }
  return result;
}

template <typename Wait>
CUresult synchronize_context(CUcontext handle, const Wait& wait) {
  const auto find = [&](Process& process) {
    const Context* context = process.contexts().find(handle != nullptr ? handle : current_handle());
    return context != nullptr ? context->timeline_id() : StreamId::none;
  };
  return settling(find, wait);
}

}  // namespace

CUresult synchronize_stream(CUstream stream) noexcept {
  const auto find = [&](Process& process) {
    const KnownStream* known = process.streams().find_fast(stream);
    return known != nullptr ? known->id : StreamId::none;
  };
  return settling(find, [&] { return driver().cuStreamSynchronize(stream); });
}

// A trace can't say how far into a stream an event lay, so a replay passes all of that stream.
CUresult event_synchronize(CUevent event) noexcept {
  Process* process = Process::running();
  const bool has_streams = process != nullptr && process->streams().any();
  const Point point = has_streams ? process->event_points().find(event) : Point{};
  const CUresult result = watching<&Driver::cuEventSynchronize>(event);
  if (result != CUDA_SUCCESS || !has_streams) return result;
  // Another thread may have recorded it again meanwhile.
  const Point passed = process->event_points().find(event) == point ? point : Point{};
  process->allocator().synchronized(passed.stream, passed.epoch);
  process->profiler().record(&Recorder::synchronized, passed.stream);
  return result;
}

CUresult ctx_synchronize() noexcept {
  return synchronize_context(nullptr, [] { return driver().cuCtxSynchronize(); });
}

CUresult ctx_synchronize_v2(CUcontext context) noexcept {
  return synchronize_context(context, [&] { return driver().cuCtxSynchronize_v2(context); });
}

void before_stream_ends(CUstream stream) noexcept {
  Process* process = Process::running();
  const bool is_default =
      stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  KnownStream* known =
      process != nullptr && !is_default ? process->streams().find(stream) : nullptr;
  if (known == nullptr) return;
  const Lifetimes::Hold hold{process->lifetimes()};
  process->streams().forget(*known);
}

KnownStream* before_capture(CUstream stream) noexcept {
  Process* process = Process::start();
  if (process == nullptr) return nullptr;
  const Lifetimes::Hold hold{process->lifetimes()};
  KnownStream* known = process->learn_stream(stream);
  process->timeline().begin_capture();
  return known;
}

// A capture whose end can't be followed stays counted, which is slow but safe.
void after_begin_capture(KnownStream* stream, CUresult result) noexcept {
  Process* process = Process::running();
  if (process == nullptr) return;
  if (result != CUDA_SUCCESS || (stream != nullptr && stream->began_capture.exchange(true))) {
    process->timeline().end_capture();
  }
}

// An end that fails may or may not have ended the capture.
void after_end_capture(CUstream stream) noexcept {
  Process* process = Process::running();
  KnownStream* known = process != nullptr ? process->streams().find(stream) : nullptr;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (known != nullptr && driver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
      status == CU_STREAM_CAPTURE_STATUS_NONE) {
    process->streams().end_capture(*known);
  }
}

}  // namespace cudapool
