#include "test/sim/driver/capture.hpp"

#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

template <class Predicate>
void forbid_if(Predicate in_the_way, CUresult code) {
  bool any = false;
  for (const auto& capture : machine().captures) {
    if (in_the_way(*capture)) any = capture->invalid = true;
  }
  require(!any, code);
}

bool captures_in(const Capture& capture, const Context& context, bool blocking_only) {
  return std::any_of(capture.streams.begin(), capture.streams.end(), [&](const auto& stream) {
    const auto owner = stream->context.lock();
    if (blocking_only) return owner.get() == &context && stream->queue->blocking;
    return owner && (owner.get() == &context || owner->primary.get() == &context);
  });
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode, CUgraph graph) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  const auto stream = stream_at(handle);
  require(!stream->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  Machine& sim = machine();
  const auto capture = std::make_shared<Capture>();
  capture->id = sim.next_id();
  capture->mode = mode;
  capture->thread = this_thread.id;
  capture->owns_graph = graph == nullptr;
  capture->handle = graph != nullptr ? graph : sim.graphs.add(std::make_shared<Graph>());
  capture->graph = sim.graphs.at(capture->handle);
  capture->streams = {stream};
  stream->capture = capture;
  sim.captures.push_back(capture);
}

void close_capture(Capture& capture) {
  for (const auto& stream : std::exchange(capture.streams, {})) {
    stream->capture = nullptr;
    stream->clock.clear();
  }
  capture.graph = nullptr;
  std::erase_if(machine().captures, [&](const auto& other) { return other.get() == &capture; });
}

CUresult verdict_on(const Capture& capture) {
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != this_thread.id) {
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  }
  if (capture.invalid) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CaptureClock& origin = capture.streams.front()->clock;
  for (const auto& stream : capture.streams) {
    if (origin[stream->id] != stream->clock[stream->id]) return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  }
  return CUDA_SUCCESS;
}

// Graphs keep no edges, so a stream never reports dependencies.
void describe_capture(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id = nullptr,
                      CUgraph* graph = nullptr, const CUgraphNode** dependencies = nullptr,
                      size_t* dependency_count = nullptr) {
  const auto stream = stream_at(handle);
  require_no_fault(*context_of(*stream));
  for (const auto& capture : machine().captures) {
    require(!stream->legacy || !captures_in(*capture, *context_of(*stream), true),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  out(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  const auto& capture = stream->capture;
  if (!capture) return;
  *status =
      capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  put(id, capture->id);
  put(graph, capture->handle);
  put(dependencies, nullptr);
  put(dependency_count, 0);
}

}  // namespace

void spoil(Capture& capture, CUresult code) {
  capture.invalid = true;
  refuse(code);
}

void forbid_unsafe_call() {
  if (this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  const auto in_the_way = [](const Capture& capture) {
    if (capture.thread == this_thread.id) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  };
  forbid_if(in_the_way, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_during_any_capture(Context& context) {
  forbid_if([&](const Capture& capture) { return captures_in(capture, context, false); },
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_legacy_stream_use(Context& context) {
  forbid_if([&](const Capture& capture) { return captures_in(capture, context, true); },
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void forbid_in_capture(Stream& stream) {
  if (stream.capture) spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void join_capture(const std::shared_ptr<Stream>& stream, const Event& event) {
  Capture& capture = *event.capture;
  require(!capture.streams.empty());
  if (stream->legacy) spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream->capture) {
    stream->capture = event.capture;
    capture.streams.push_back(stream);
  } else if (stream->capture != event.capture) {
    stream->capture->invalid = true;
    spoil(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  for (const auto& [id, nodes] : event.clock)
    stream->clock[id] = std::max(stream->clock[id], nodes);
}

void abandon(Capture& capture) {
  for (const Node& node : capture.graph->nodes) {
    if (node.block && !node.block->in_use)
      machine().allocations.erase(node.block->region->address());
  }
  if (capture.owns_graph && machine().graphs.contains(capture.handle)) {
    machine().graphs.remove(capture.handle);
  }
  close_capture(capture);
}

void abandon_captures(Context& context) {
  for (const auto& capture : std::vector(machine().captures)) {
    if (captures_in(*capture, context, false)) abandon(*capture);
  }
}

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return enter(__func__, [&] { begin_capture(stream, mode, nullptr); });
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode*,
                                     const CUgraphEdgeData*, size_t, CUstreamCaptureMode mode) {
  return enter(__func__, [&] {
    require(graph != nullptr);
    begin_capture(stream, mode, graph);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return enter(__func__, [&] {
    const auto stream = stream_at(handle);
    const auto capture = stream->capture;
    put(graph, nullptr);
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    if (capture->streams.front() != stream) spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    const CUresult verdict = verdict_on(*capture);
    if (verdict == CUDA_SUCCESS) {
      put(graph, capture->handle);
      close_capture(*capture);
    } else {
      abandon(*capture);
    }
    return verdict;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return enter(__func__, [&] { describe_capture(stream, status); });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  return enter(__func__, [&] { describe_capture(stream, status, id); });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  return enter(__func__, [&] { describe_capture(stream, status, id, graph, nodes, count); });
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** nodes,
                                   const CUgraphEdgeData** edges, size_t* count) {
  return enter(__func__, [&] {
    describe_capture(stream, status, id, graph, nodes, count);
    put(edges, nullptr);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return enter(__func__, [&] {
    require(out(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, this_thread.capture_mode);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
