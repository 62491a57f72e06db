#include "shim/driver/stream_progress.hpp"

namespace cudapool {
namespace {

// An event that is recorded on an idle context is complete at once. Older drivers can't say.
bool context_is_idle(CUcontext context) {
  if (!driver().cuCtxRecordEvent) return false;
  CUevent event = nullptr;
  if (driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return false;
  const bool idle = driver().cuCtxRecordEvent(context, event) == CUDA_SUCCESS &&
                    driver().cuEventQuery(event) == CUDA_SUCCESS;
  driver().cuEventDestroy_v2(event);
  return idle;
}

}  // namespace

std::uint64_t thread_number() noexcept {
  static constinit std::atomic<std::uint64_t> threads{0};
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint64_t number = 0;
  if (number == 0) number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  return number;
}

bool StreamProgress::idle(const NativeStream& stream) {
  if (!reachable(stream)) return false;
  const InContext scope{context_of(stream)};
  const RelaxedCapture relaxed;
  if (!scope) return false;
  if (stream.handle != nullptr) return driver().cuStreamQuery(handle_of(stream)) == CUDA_SUCCESS;
  // With no event for a whole context, the legacy stream speaks for most of it, and a wait that
  // is then likely to be short speaks for the rest.
  if (!driver().cuCtxRecordEvent) {
    return driver().cuStreamQuery(CU_STREAM_LEGACY) == CUDA_SUCCESS &&
           driver().cuCtxSynchronize() == CUDA_SUCCESS;
  }
  return context_is_idle(context_of(stream));
}

bool StreamProgress::mark(const NativeStream& stream, Marker& marker, bool late) {
  // An event on the legacy stream ties all blocking streams together, which the program must have
  // asked for at this very point.
  if (!reachable(stream) || (late && stream.handle == CU_STREAM_LEGACY)) return false;
  const InContext scope{context_of(stream)};
  const RelaxedCapture relaxed;
  auto* event = static_cast<CUevent>(marker);
  if (!scope || (event == nullptr &&
                 driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)) {
    return false;
  }
  marker = event;
  const CUresult result = stream.handle != nullptr
                              ? driver().cuEventRecord(event, handle_of(stream))
                              : driver().cuCtxRecordEvent(context_of(stream), event);
  return result == CUDA_SUCCESS;
}

bool StreamProgress::reached(const NativeStream& /*stream*/, Marker marker) {
  const RelaxedCapture relaxed;
  return driver().cuEventQuery(static_cast<CUevent>(marker)) == CUDA_SUCCESS;
}

bool StreamProgress::order_after(const NativeStream& stream, Marker marker) {
  const InContext scope{context_of(stream)};
  const RelaxedCapture relaxed;
  const bool is_ordered =
      scope && driver().cuStreamWaitEvent(handle_of(stream), static_cast<CUevent>(marker), 0) ==
                   CUDA_SUCCESS;
  issued_work.note_stream(handle_of(stream));
  return is_ordered;
}

void StreamProgress::discard(const NativeStream& /*stream*/, Marker marker) {
  const RelaxedCapture relaxed;
  driver().cuEventDestroy_v2(static_cast<CUevent>(marker));
}

bool StreamProgress::wait(const NativeStream& stream) {
  return synchronize(context_of(stream)) == CUDA_SUCCESS;
}

}  // namespace cudapool
