#include "shim/hooks/async.hpp"

#include "shim/hooks/free.hpp"
#include "shim/hooks/pressure.hpp"

namespace cudapool {
namespace {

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
  if (in_capture || known == nullptr) {
    if (const CUresult verdict = verdict_in_stream(stream); verdict != CUDA_SUCCESS) return verdict;
  }
  if (known == nullptr) return free_after_waiting(process, address, stream);

  const Freed freed = process.allocator().free_on(address, known->id);
  if (freed.found != Found::pooled) return CUDA_ERROR_INVALID_VALUE;
  if (freed.pool == nullptr) return free_after_waiting(process, address, stream);
  process.sites().freed(*freed.pool, freed.record);
  // The stream may join the capture at any time, and a late event would fall into it.
  if (in_capture) process.timeline().mark(known->id);
  return CUDA_SUCCESS;
}

}  // namespace

Address try_alloc_async(Bytes bytes, CUstream stream) noexcept {
  Process* process = open_process();
  if (process == nullptr) return {};
  const SampledStopwatch stopwatch{process->allocating()};
  const KnownStream* known = process->streams().find_fast(stream);
  if (known == nullptr || known->context->suspect.load(std::memory_order_relaxed)) return {};
  const Gpu& gpu = known->context->gpu();
  if (!gpu.default_pool_is_current()) return {};
  return try_serve(*process, gpu.async_pool_if_made(), {bytes, known->id});
}

bool try_free_async(Address address, CUstream stream) noexcept {
  Process* process = open_process();
  if (process == nullptr) return false;
  const SampledStopwatch stopwatch{process->allocating()};
  const KnownStream* known = process->streams().find_fast(stream);
  if (known == nullptr || known->context->suspect.load(std::memory_order_relaxed)) return false;
  const Freed freed = process->allocator().free_on(address, known->id);
  if (freed.pool == nullptr) return false;
  process->sites().freed(*freed.pool, freed.record);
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
  if (process == nullptr || capture_status(*process, stream) != CU_STREAM_CAPTURE_STATUS_NONE) {
    return call();
  }
  const Lifetimes::Hold hold{process->lifetimes()};
  const KnownStream* known = process->learn_stream(stream);
  Pool* own = known != nullptr ? known->context->gpu().async_pool() : nullptr;
  if (own == nullptr) return call_with_room(call);
  const Gpu& gpu = known->context->gpu();
  const bool is_default = pool ? *pool == gpu.default_pool() : gpu.default_pool_is_current();
  return serve_into(out, call, [&](const Direct& direct) {
    return serve(*process, *own, {bytes, known->id, !is_default}, direct, is_default);
  });
}

CUresult free_async(CUdeviceptr pointer, CUstream stream) noexcept {
  Process* process = Process::running();
  if (process == nullptr && Process::was_abandoned()) return CUDA_SUCCESS;
  if (process == nullptr || pointer == 0) return driver().cuMemFreeAsync(pointer, stream);
  Claim claim = process->allocator().claim(Address{pointer}, Side::device);
  switch (claim.found) {
    case Found::foreign:
      return note_refusal(*process, pointer, driver().cuMemFreeAsync(pointer, stream));
    case Found::invalid:
      return note_refusal(*process, pointer, driver().cuMemFreeAsync(bad_pointer, stream));
    case Found::forwarded:
      if (process->recorder() != nullptr) claim.stream = id_for_the_trace(*process, stream);
      return conclude(*process, claim, driver().cuMemFreeAsync(pointer, stream));
    case Found::pooled:
      break;
  }
  process->allocator().cancel(claim);
  return free_pooled(*process, Address{pointer}, stream);
}

}  // namespace cudapool
