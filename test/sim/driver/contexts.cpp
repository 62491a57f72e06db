#include "test/sim/driver/contexts.hpp"

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/overheads.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

CUcontext current_handle() {
  return this_thread.depth == 0 ? nullptr : this_thread.contexts[this_thread.depth - 1];
}

void push_context(CUcontext handle) {
  require(this_thread.depth < this_thread.contexts.size(), CUDA_ERROR_OUT_OF_MEMORY);
  this_thread.contexts[this_thread.depth++] = handle;
}

std::shared_ptr<Context> make_context(Device& device) {
  auto context = std::make_shared<Context>(device);
  context->legacy_stream = make_stream(*context, CU_STREAM_DEFAULT);
  context->legacy_stream->legacy = true;
  return context;
}

// The handle stays, and stands for a new context with a new id.
void reset_primary(Device& device) {
  tear_down(*machine().contexts.at(device.primary));
  const auto next = make_context(device);
  next->handle = device.primary;
  next->active = false;
  machine().contexts.replace(device.primary, next);
}

void create_and_push(CUcontext* handle, unsigned flags, CUdevice device) {
  require(handle != nullptr);
  const auto context = make_context(device_at(device));
  take_context_overhead(*context);
  context->handle = machine().contexts.add(context);
  context->flags = flags;
  push_context(*handle = context->handle);
}

void destroy_context(CUcontext handle) {
  require(handle != nullptr);
  const auto context = machine().contexts.at(handle);
  require(handle != context->device.primary, CUDA_ERROR_INVALID_CONTEXT);
  tear_down(*context);
  machine().contexts.remove(handle);
  if (current_handle() == handle) --this_thread.depth;
}

void synchronize_context(CUcontext handle) {
  const auto context = working_context(handle);
  forbid_during_any_capture(*context);
  finish_all(*context);
  shrink_pools_to_thresholds();
  require_no_fault(*context);
}

}  // namespace

Context::Context(Device& owner)
    : device(owner),
      id(machine().next_id()),
      limits{{CU_LIMIT_STACK_SIZE, 1024},
             {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
             {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20}},
      own_memory(owner.memory),
      limits_memory(owner.memory),
      kernel_stack(owner.memory) {}

std::shared_ptr<Context> create_context(Device& device) {
  auto context = make_context(device);
  context->handle = machine().contexts.add(context);
  return context;
}

std::shared_ptr<Context> context_at(CUcontext handle) {
  if (handle == nullptr) {
    handle = current_handle();
    require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    require(machine().contexts.contains(handle), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  }
  auto context = machine().contexts.at(handle);
  require(context->root().active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

void require_no_fault(Context& context) {
  require(context.root().fault == CUDA_SUCCESS, context.root().fault);
}

std::shared_ptr<Context> working_context(CUcontext handle) {
  auto context = context_at(handle);
  require_no_fault(*context);
  return context;
}

std::vector<Mark> unfinished_work(Context& context) {
  std::vector<Mark> marks;
  for (const auto& [handle, member] : machine().contexts.all()) {
    if (member.get() != &context && member->primary.get() != &context) continue;
    for (const auto& queue : busy_queues(*member)) marks.push_back(end_of(queue));
    if (!member->barrier->steps.empty()) marks.push_back(end_of(member->barrier));
  }
  return marks;
}

void finish_all(Context& context) {
  for (const Mark& mark : unfinished_work(context)) finish(mark);
}

void tear_down(Context& context) {
  finish_all(context);
  context.active = false;
  abandon_captures(context);
  const auto owned = [&](const auto& object) { return object.context.lock().get() == &context; };
  Machine& sim = machine();
  sim.streams.remove_if(owned);
  sim.events.remove_if(owned);
  sim.resources.remove_if(owned);
  std::erase_if(sim.allocations,
                [&](const auto& entry) { return entry.second.context.get() == &context; });
  for (const auto& [handle, graph] : sim.executables.all()) {
    if (owned(*graph)) graph->memory = nullptr;
  }
  context.own_memory.resize(0);
  context.limits_memory.resize(0);
  context.kernel_stack.resize(0);
  context.stream_memory.clear();
}

void retain_primary(Device& device) {
  const auto context = machine().contexts.at(device.primary);
  take_context_overhead(*context);
  context->active = true;
  ++device.primary_users;
}

void release_primary(Device& device) {
  require(device.primary_users > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--device.primary_users == 0) reset_primary(device);
}

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return enter(__func__, [&] {
    out(handle) = device_at(device).primary;
    retain_primary(device_at(device));
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return enter(__func__, [&] { release_primary(device_at(device)); });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return enter(__func__, [&] { release_primary(device_at(device)); });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return enter(__func__, [&] { reset_primary(device_at(device)); });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return enter(__func__, [&] { reset_primary(device_at(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return enter(__func__, [&] {
    const auto context = machine().contexts.at(device_at(device).primary);
    out(flags) = context->flags;
    out(active) = context->active ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return enter(__func__, [&] { machine().contexts.at(device_at(device).primary)->flags = flags; });
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  return enter(__func__, [&] { create_and_push(handle, flags, device); });
}

CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam*, int, unsigned flags,
                        CUdevice device) {
  return enter(__func__, [&] { create_and_push(handle, flags, device); });
}

CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return enter(__func__, [&] { create_and_push(handle, flags, device); });
}

CUresult cuCtxDestroy(CUcontext handle) {
  return enter(__func__, [&] { destroy_context(handle); });
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  return enter(__func__, [&] { destroy_context(handle); });
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  return enter(__func__, [&] {
    require(handle != nullptr);
    push_context(machine().contexts.at(handle)->handle);
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  return enter(__func__, [&] {
    require(this_thread.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    put(handle, current_handle());
    --this_thread.depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return enter(__func__, [&] {
    require(handle == nullptr || machine().contexts.contains(handle), CUDA_ERROR_INVALID_CONTEXT);
    if (this_thread.depth > 0) --this_thread.depth;
    if (handle != nullptr) push_context(handle);
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return enter(__func__, [&] { out(handle) = current_handle(); });
}

CUresult cuCtxSynchronize() {
  return enter(__func__, [&] { synchronize_context(nullptr); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return enter(__func__, [&] { synchronize_context(handle); });
}

}  // extern "C"
}  // namespace cudapool::sim
