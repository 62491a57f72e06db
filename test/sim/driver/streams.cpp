#include "test/sim/driver/streams.hpp"

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/overheads.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

// What a wait for the stream covers: for the legacy stream, every blocking stream too.
std::vector<Mark> awaited_by(const Stream& stream) {
  std::vector<Mark> marks{end_of(stream.queue)};
  if (!stream.legacy) return marks;
  for (const auto& queue : busy_queues(*context_of(stream))) {
    if (queue->blocking && queue != stream.queue) marks.push_back(end_of(queue));
  }
  return marks;
}

std::shared_ptr<Stream> awaitable_stream(CUstream handle) {
  auto stream = working_stream(handle);
  forbid_in_capture(*stream);
  forbid_unsafe_call();
  return stream;
}

void create_stream(CUstream* handle, unsigned flags, int priority) {
  require(handle != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  const auto context = working_context();
  // A green context has no blocking streams, whatever is asked for.
  if (context->primary) flags = CU_STREAM_NON_BLOCKING;
  *handle = add_stream(*context, flags, priority);
}

// Its unfinished work lives on in the context's list of busy queues.
void destroy_stream(CUstream handle) {
  const auto stream = machine().streams.at(handle);
  if (stream->capture && stream->capture->streams.front() == stream) abandon(*stream->capture);
  machine().streams.remove(handle);
}

}  // namespace

std::shared_ptr<Stream> make_stream(Context& context, unsigned flags, int priority) {
  auto stream = std::make_shared<Stream>();
  stream->id = machine().next_id();
  stream->context = context.weak_from_this();
  stream->flags = flags;
  stream->priority = std::clamp(priority, -5, 0);
  stream->queue->blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
  return stream;
}

CUstream add_stream(Context& context, unsigned flags, int priority) {
  const auto stream = make_stream(context, flags, priority);
  auto& kept = context.root().stream_memory;
  const auto unused = std::ranges::find(kept, 1, &Share::use_count);
  stream->memory = unused != kept.end() ? *unused : take_overhead(context.device, stream_bytes);
  if (unused == kept.end() && stream->memory) kept.push_back(stream->memory);
  return machine().streams.add(stream);
}

std::shared_ptr<Stream> stream_at(CUstream handle) {
  if (handle == nullptr) {
    handle = this_thread.in_per_thread_form ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  if (handle == CU_STREAM_LEGACY) return context_at(nullptr)->legacy_stream;
  if (handle != CU_STREAM_PER_THREAD) return machine().streams.at(handle);
  const auto context = context_at(nullptr);
  auto& stream = context->thread_streams[this_thread.id];
  if (!stream) stream = make_stream(*context, CU_STREAM_DEFAULT);
  return stream;
}

std::shared_ptr<Stream> inspected_stream(CUstream handle) {
  auto stream = stream_at(handle);
  require_no_fault(*context_of(*stream));
  if (stream->legacy) forbid_legacy_stream_use(*context_of(*stream));
  return stream;
}

std::shared_ptr<Stream> working_stream(CUstream handle) {
  auto stream = inspected_stream(handle);
  require(!stream->capture || !stream->capture->invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return stream;
}

std::shared_ptr<Context> context_of(const Stream& stream) {
  auto context = stream.context.lock();
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

const std::vector<std::shared_ptr<Queue>>& busy_queues(Context& context) {
  std::erase_if(context.busy, [](const auto& queue) {
    queue->listed = !queue->steps.empty();
    return !queue->listed;
  });
  return context.busy;
}

Mark enqueue(Stream& stream, Step step, bool follows_legacy) {
  const auto context = context_of(stream);
  const auto follow = [&](const std::shared_ptr<Queue>& queue) {
    if (queue != stream.queue && !queue->steps.empty()) step.after.push_back(end_of(queue));
  };
  follow(context->barrier);
  if (stream.legacy) {
    for (const Mark& mark : awaited_by(stream)) follow(mark.queue);
  } else if (stream.queue->blocking && follows_legacy) {
    follow(context->legacy_stream->queue);
  }
  if (!std::exchange(stream.queue->listed, true)) context->busy.push_back(stream.queue);
  return push(stream.queue, std::move(step));
}

void submit(Stream& stream, Node node) {
  if (stream.capture) {
    stream.capture->graph->nodes.push_back(std::move(node));
    ++stream.clock[stream.id];
  } else {
    enqueue(stream, std::move(node.step));
  }
}

void finish_stream(Stream& stream) {
  const auto context = context_of(stream);
  for (const Mark& mark : awaited_by(stream)) finish(mark);
  require_no_fault(*context);
}

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return enter(__func__, [&] { create_stream(handle, flags, 0); });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  return enter(__func__, [&] { create_stream(handle, flags, priority); });
}

CUresult cuStreamDestroy(CUstream handle) {
  return enter(__func__, [&] { destroy_stream(handle); });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return enter(__func__, [&] { destroy_stream(handle); });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  return enter(__func__, [&] {
    const auto stream = inspected_stream(handle);
    forbid_in_capture(*stream);
    out(id) = stream->id;
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return enter(__func__, [&] { out(context) = context_of(*stream_at(handle))->handle; });
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice* device) {
  return enter(__func__, [&] { out(device) = context_of(*stream_at(handle))->device.ordinal; });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  return enter(__func__, [&] { out(flags) = inspected_stream(handle)->flags; });
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
  return enter(__func__, [&] { out(priority) = stream_at(handle)->priority; });
}

CUresult cuStreamQuery(CUstream handle) {
  return enter(__func__, [&] {
    const auto stream = awaitable_stream(handle);
    if (!poll(awaited_by(*stream), stream->priority < 0)) return CUDA_ERROR_NOT_READY;
    return context_of(*stream)->root().fault;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return enter(__func__, [&] {
    finish_stream(*awaitable_stream(handle));
    shrink_pools_to_thresholds();
  });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  return enter(__func__, [&] {
    require(function != nullptr);
    submit(*working_stream(handle),
           {CU_GRAPH_NODE_TYPE_HOST, {Work::host, [=] { function(data); }}});
  });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data,
                             unsigned flags) {
  return enter(__func__, [&] {
    require(callback != nullptr && flags == 0);
    const auto stream = working_stream(handle);
    forbid_in_capture(*stream);
    enqueue(*stream, {Work::host, [=] { callback(handle, CUDA_SUCCESS, data); }});
  });
}

}  // extern "C"
}  // namespace cudapool::sim
