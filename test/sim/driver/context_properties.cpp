// A context's identity, limits and peers.
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

// The card memory that limits take beyond their defaults. Every resident thread has a stack.
std::uint64_t memory_for(const std::map<CUlimit, std::size_t>& limits) {
  const auto above = [&](CUlimit limit, std::size_t standard) {
    return std::clamp<std::uint64_t>(limits.at(limit), standard, 1ULL << 42) - standard;
  };
  return above(CU_LIMIT_STACK_SIZE, 1024) * multiprocessors * threads_per_multiprocessor +
         above(CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20) + above(CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20);
}

}  // namespace

extern "C" {

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return enter(__func__, [&] { out(id) = context_at(handle)->id; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return enter(__func__, [&] { out(device) = context_at(nullptr)->device.ordinal; });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  return enter(__func__, [&] { out(device) = context_at(handle)->device.ordinal; });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return enter(__func__, [&] { out(flags) = context_at(nullptr)->flags; });
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  return enter(__func__, [&] {
    context_at(handle);
    out(version) = 3020;
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return enter(__func__, [&] {
    put(least, 0);
    put(greatest, -5);
  });
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return enter(__func__, [&] {
    require(limit < CU_LIMIT_MAX);
    const auto context = working_context();
    // A launch that needs larger stacks raises the limit.
    const bool was_raised = limit == CU_LIMIT_STACK_SIZE && context->kernel_stack.bytes() != 0;
    out(value) =
        context->limits[limit] +
        (was_raised
             ? context->kernel_stack.bytes() / multiprocessors / threads_per_multiprocessor + 1
             : 0);
  });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return enter(__func__, [&] {
    const auto context = working_context();
    require(limit < CU_LIMIT_MAX && (limit != CU_LIMIT_STACK_SIZE || value <= 512 << 10));
    finish_all(*context);
    auto limits = context->limits;
    limits[limit] = value;
    resize_or_refuse(context->limits_memory, memory_for(limits));
    context->limits = limits;
    if (limit == CU_LIMIT_STACK_SIZE) context->kernel_stack.resize(0);
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return enter(__func__, [&] {
    const auto context = working_context();
    const auto peer = machine().contexts.at(handle);
    require(flags == 0);
    require(&peer->device != &context->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    require(context->peers.insert(peer->id).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return enter(__func__, [&] {
    const std::uint64_t peer = machine().contexts.at(handle)->id;
    require(working_context()->peers.erase(peer) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
