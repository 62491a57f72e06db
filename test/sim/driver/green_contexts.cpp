// A green context has its own id and streams, and the primary context's memory.
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

std::shared_ptr<Context> green_at(CUgreenCtx handle) {
  auto context = machine().contexts.at(reinterpret_cast<CUcontext>(handle));
  require(context->primary != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  return context;
}

CUdevResource multiprocessor_resource(unsigned count) {
  CUdevResource resource{};
  resource.type = CU_DEV_RESOURCE_TYPE_SM;
  resource.sm.smCount = count;
  return resource;
}

}  // namespace

extern "C" {

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  return enter(__func__, [&] {
    device_at(device);
    require(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    out(resource) = multiprocessor_resource(multiprocessors);
  });
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* groups, unsigned* count,
                                     const CUdevResource* input, CUdevResource* remaining, unsigned,
                                     unsigned least) {
  return enter(__func__, [&] {
    const unsigned total = out(input).sm.smCount;
    const auto each = static_cast<unsigned>(round_up(std::max(least, 1U), 8));
    out(count) = groups == nullptr ? total / each : std::min(out(count), total / each);
    if (groups != nullptr) std::fill_n(groups, *count, multiprocessor_resource(each));
    put(remaining, multiprocessor_resource(total - *count * each));
  });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* resources,
                                   unsigned count) {
  return enter(__func__, [&] {
    require(resources != nullptr && count > 0);
    out(description) = reinterpret_cast<CUdevResourceDesc>(resources);
  });
}

CUresult cuGreenCtxCreate(CUgreenCtx* handle, CUdevResourceDesc description, CUdevice ordinal,
                          unsigned flags) {
  return enter(__func__, [&] {
    require(handle != nullptr && description != nullptr && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    Device& device = device_at(ordinal);
    retain_primary(device);
    const auto context = create_context(device);
    context->primary = machine().contexts.at(device.primary);
    *handle = reinterpret_cast<CUgreenCtx>(context->handle);
  });
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle) {
  return enter(__func__, [&] {
    const auto context = green_at(handle);
    tear_down(*context);
    machine().contexts.remove(context->handle);
    release_primary(context->device);
  });
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx handle) {
  return enter(__func__, [&] { out(context) = green_at(handle)->handle; });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx handle, unsigned flags, int priority) {
  return enter(__func__, [&] {
    require(stream != nullptr && flags == CU_STREAM_NON_BLOCKING);
    *stream = add_stream(*green_at(handle), flags, priority);
  });
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* green) {
  return enter(__func__, [&] {
    const auto context = context_of(*stream_at(stream));
    out(green) = context->primary ? reinterpret_cast<CUgreenCtx>(context->handle) : nullptr;
  });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* handle, CUgreenCtx* green) {
  return enter(__func__, [&] {
    const auto context = context_of(*inspected_stream(stream));
    put(handle, context->root().handle);
    put(green, context->primary ? reinterpret_cast<CUgreenCtx>(context->handle) : nullptr);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
