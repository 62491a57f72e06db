#include "shim/hooks/async.hpp"

#include "shim/serve/free.hpp"
#include "shim/serve/implicit_order.hpp"
#include "shim/serve/retrying.hpp"

namespace cudapool {
namespace {

// A real driver runs host functions on a thread of its own, and refuses all that they call. So a
// thread is served from the cache only after the driver has answered it once.
bool& thread_may_call() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool may_call = false;
  return may_call;
}

// False inside a host function.
bool check_thread() noexcept {
  thread_may_call() = verdict_on_thread() != CUDA_ERROR_NOT_PERMITTED;
  return thread_may_call();
}

// The stream's record, if the call needs nothing of the driver.
const KnownStream* ready_stream(Process& process, CUstream stream, AsyncCall call) noexcept {
  const KnownStream* known = process.streams().find_fast(stream);
  const bool ready = known != nullptr && thread_may_call() && !needs_ordering(*known, call) &&
                     !known->context->suspect.load(std::memory_order_relaxed);
  return ready ? known : nullptr;
}

// Nothing if the driver won't say.
std::optional<CUstreamCaptureStatus> capture_status(Process& process, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!process.timeline().capturing()) return status;
  if (driver().cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS) return std::nullopt;
  return status;
}

// With no host memory for the stream's records, order can only be kept by waiting.
CUresult free_after_waiting(Process& process, Address address, CUstream stream) {
  const RelaxedCapture relaxed;
  if (const CUresult result = driver().cuStreamSynchronize(stream); result != CUDA_SUCCESS)
    return result;
  Claim claim = process.allocator().claim(address, Side::device);
  if (claim.found != Found::pooled) return CUDA_ERROR_INVALID_VALUE;
  return conclude(process, claim, CUDA_SUCCESS);
}

StreamId id_for_the_trace(Process& process, CUstream stream) {
  const Lifetimes::Hold hold{process.lifetimes()};
  const KnownStream* known = process.learn_stream(stream);
  return known != nullptr ? known->id : StreamId::none;
}

CUresult free_pooled(Process& process, Address address, CUstream stream) {
  const Lifetimes::Hold hold{process.lifetimes()};
  const std::optional<CUstreamCaptureStatus> status = capture_status(process, stream);
  // A graph can only free its own memory, so the driver refuses ours as it does a bad pointer.
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
    const CUresult refusal = driver().cuMemFreeAsync(bad_pointer, stream);
    // With the status unknown, a good block must not be called bad.
    return status || refusal != CUDA_ERROR_INVALID_VALUE ? refusal : CUDA_ERROR_UNKNOWN;
  }
  const bool in_capture = process.timeline().capturing();
  KnownStream* known = process.learn_stream(stream);
  const bool ordered =
      known != nullptr && !in_capture && keep_order(*known, stream, AsyncCall::free);
  // A scratch block's free is ordered as this one should be, where there is room for it.
  if (!ordered) {
    if (const CUresult verdict = verdict_in_stream(stream); verdict != CUDA_SUCCESS) return verdict;
  }
  if (known == nullptr) return free_after_waiting(process, address, stream);
  if (!ordered) keep_order(*known, stream, AsyncCall::free);

  const Freed freed = process.allocator().free_on(address, known->id);
  if (freed.found != Found::pooled) return CUDA_ERROR_INVALID_VALUE;
  if (freed.source == nullptr) return free_after_waiting(process, address, stream);
  process.profiler().freed(*freed.source, freed.record);
  // The stream may join the capture at any time, and a late event would fall into it.
  if (in_capture) process.timeline().mark(known->id);
  return CUDA_SUCCESS;
}

CUresult free_in_order(CUdeviceptr pointer, CUstream stream) {
  Process* process = Process::running();
  if (process == nullptr && Process::was_abandoned()) return CUDA_SUCCESS;
  if (process == nullptr || pointer == 0) return driver().cuMemFreeAsync(pointer, stream);
  if (!check_thread()) return driver().cuMemFreeAsync(bad_pointer, stream);
  Claim claim = process->allocator().claim(Address{pointer}, Side::device);
  switch (claim.found) {
    case Found::foreign:
      return note_refusal(*process, pointer, driver().cuMemFreeAsync(pointer, stream));
    case Found::invalid:
      return note_refusal(*process, pointer, driver().cuMemFreeAsync(bad_pointer, stream));
    case Found::forwarded:
      if (process->allocator().observer().hears_of_frees)
        claim.stream = id_for_the_trace(*process, stream);
      return conclude(*process, claim, driver().cuMemFreeAsync(pointer, stream));
    case Found::pooled:
      break;
  }
  process->allocator().cancel(claim);
  if (claim.source->traits().migrates()) return CUDA_ERROR_NOT_SUPPORTED;
  return free_pooled(*process, Address{pointer}, stream);
}

// The source that is to count the block. Null if there is none.
Source* source_for(Process& process, Context& context, std::optional<CUmemoryPool> named) {
  const auto location = named ? process.pool_locations().find(*named) : std::nullopt;
  if (!location) return context.gpu().async_source();
  if (traits_of(location->kind).on_host()) return context.owner().source(Slot::unpooled_host);
  if (traits_of(location->kind).migrates()) return context.owner().source(Slot::managed);
  Gpu* gpu = process.contexts().learn_gpu(location->ordinal);
  return gpu != nullptr ? gpu->async_source() : nullptr;
}

// A pool of the program's takes 32 MiB at a time, so a small block may pass the limit. The budget
// counts the block already, and the accounts don't.
CUresult keep_within_limit(Gpu& gpu, CUdeviceptr block, Bytes bytes, CUstream stream) {
  const Budget& budget = gpu.device().budget();
  if (budget.limit() == Budget::unlimited) return CUDA_SUCCESS;
  gpu.meter().count_pools_against_limit(bytes);
  if (!budget.is_over_limit()) return CUDA_SUCCESS;
  driver().cuMemFreeAsync(block, stream);
  driver().cuStreamSynchronize(stream);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

}  // namespace

Address try_alloc_async(Bytes bytes, CUstream stream) noexcept {
  Process* process = open_process();
  if (process == nullptr) return {};
  const SampledStopwatch stopwatch{process->allocating()};
  const KnownStream* known = ready_stream(*process, stream, AsyncCall::allocate);
  if (known == nullptr) return {};
  const Gpu& gpu = known->context->gpu();
  if (!gpu.default_pool_is_current() || !gpu.may_reuse()) return {};
  return try_serve(*process, gpu.async_source_if_made(), {bytes, known->id});
}

bool try_free_async(Address address, CUstream stream) noexcept {
  Process* process = open_process();
  if (process == nullptr) return false;
  const SampledStopwatch stopwatch{process->allocating()};
  const KnownStream* known = ready_stream(*process, stream, AsyncCall::free);
  if (known == nullptr) return false;
  const Freed freed = process->allocator().free_on(address, known->id);
  if (freed.source == nullptr) return false;
  process->profiler().freed(*freed.source, freed.record);
  return true;
}

CUresult alloc_async(CUdeviceptr* out, Bytes bytes, std::optional<CUmemoryPool> pool,
                     CUstream stream) noexcept {
  const auto call = [&] {
    return pool ? driver().cuMemAllocFromPoolAsync(out, bytes, *pool, stream)
                : driver().cuMemAllocAsync(out, bytes, stream);
  };
  Process* process = bytes != 0 ? Process::start() : nullptr;
  // In a capture the memory is the graph's, and exists only while the graph runs.
  if (process == nullptr || !check_thread() ||
      capture_status(*process, stream) != CU_STREAM_CAPTURE_STATUS_NONE) {
    return call();
  }
  const Lifetimes::Hold hold{process->lifetimes()};
  KnownStream* known = process->learn_stream(stream);
  Source* counting = known != nullptr ? source_for(*process, *known->context, pool) : nullptr;
  if (counting == nullptr) return call_with_room(call);

  Request request{bytes, known->id, true, true};
  if (counting->traits().stream_ordered) {
    Gpu& gpu = Gpu::of(counting->device);
    request.own_pool = pool ? *pool != gpu.default_pool() : !gpu.default_pool_is_current();
    request.unpooled = request.own_pool || !gpu.may_reuse() || &gpu != &known->context->gpu() ||
                       !keep_order(*known, stream, AsyncCall::allocate);
    if (request.unpooled || counting->pool == nullptr) gpu.meter().note_program_uses_pools();
  }
  const auto counted_call = [&] {
    const CUresult result = call();
    if (result != CUDA_SUCCESS || !request.own_pool || !counting->traits().stream_ordered)
      return result;
    Gpu& gpu = Gpu::of(counting->device);
    if (pool) gpu.meter().add_pool(*pool);
    return keep_within_limit(gpu, *out, bytes, stream);
  };
  return serve_into(out, counted_call, [&](const Direct& direct) {
    return serve(*process, *counting, request, direct);
  });
}

CUresult free_async(CUdeviceptr pointer, CUstream stream) noexcept {
  const CUresult result = free_in_order(pointer, stream);
  issued_work.note_stream(stream);
  return result;
}

}  // namespace cudapool
