#include "shim/hooks/contexts.hpp"

#include "shim/observe/errand.hpp"

namespace cudapool {
namespace {

// The driver's peer access doesn't reach mapped pages. They stay open once it has been given.
CUresult open_pages(Process& process, Context& owner, const Gpu& user) {
  if (!process.options().maps_plain_blocks()) return CUDA_SUCCESS;
  if (owner.source(Slot::device) == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  if (owner.pages() == nullptr) return CUDA_SUCCESS;
  return owner.pages()->set_access(
      {{CU_MEM_LOCATION_TYPE_DEVICE, {user.ordinal()}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
}

// The current context may now reach, or no longer reach, the memory of `owner_handle`.
CUresult note_peer_access(CUcontext owner_handle, bool has_access) {
  Process* process = Process::start();
  if (process == nullptr) return CUDA_SUCCESS;
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* user = process->current_context();
  Context* owner = process->contexts().learn(owner_handle);
  if (user == nullptr || owner == nullptr) {
    if (has_access) process->contexts().lose_track_of_peers();
    return CUDA_SUCCESS;
  }
  owner->owner().set_peer(user->owner(), has_access);
  if (!has_access) return CUDA_SUCCESS;
  complete_fences(*process, owner->owner());
  return open_pages(*process, owner->owner(), user->gpu());
}

}  // namespace

// Free memory can't be read without a context, so only NVML can tell what the first one takes.
CUresult make_context(CUcontext* out, CUdevice ordinal, const DriverCall& call) noexcept {
  Process* process = Process::start();
  if (process == nullptr) return call();
  process->look_for_frameworks();
  process->finish_clearing();
  std::optional<NvmlCard> nvml;
  std::vector<CardUser> before;
  run_errand([&] { before = nvml.emplace(uuid_of(ordinal)).users(); });
  const CUresult result = call();
  if (result != CUDA_SUCCESS || !nvml) return result;

  const Lifetimes::Hold hold{process->lifetimes()};
  process->end_lost_contexts();
  Context* context = process->contexts().learn(*out);
  Source* source = context != nullptr ? context->source(Slot::context) : nullptr;
  if (source == nullptr) return result;
  const auto book = [&](std::int64_t change) { resize(*process, *source, change); };
  on_own_stack([&] { context->gpu().meter().context_made(*nvml, before, std::cref(book)); });
  process->profiler().card_changed(source->device);
  return result;
}

CUresult primary_ctx_retain(CUcontext* out, CUdevice ordinal) noexcept {
  const auto call = [&] { return retrying<&Driver::cuDevicePrimaryCtxRetain>(out, ordinal); };
  unsigned flags = 0;
  int active = 1;
  driver().cuDevicePrimaryCtxGetState(ordinal, &flags, &active);
  return active != 0 ? call() : make_context(out, ordinal, std::cref(call));
}

void complete_fences(Process& process, Context& context) noexcept {
  if (process.options().free != FreeMode::fence) return;
  process.timeline().outside_capture([&] { synchronize(context.get()); });
}

// A context can be detached only while it is current, and stays so unless that destroyed it.
CUresult ctx_detach(CUcontext handle) noexcept {
  return tearing_down([&] { return driver().cuCtxDetach(handle); },
                      [&](const Context& context) {
                        return context.get() == handle && current_handle() != handle;
                      });
}

CUresult green_ctx_destroy(CUgreenCtx green) noexcept {
  Process* process = Process::running();
  CUcontext handle = nullptr;
  if (process != nullptr && green != nullptr) driver().cuCtxFromGreenCtx(&handle, green);
  // Its memory lives on, so its pending frees must really be past before they are forgotten.
  if (handle != nullptr && process->contexts().find(handle) != nullptr &&
      process->streams().any()) {
    process->timeline().outside_capture([&] { synchronize(handle); });
  }
  return tearing_down([&] { return driver().cuGreenCtxDestroy(green); },
                      [&](const Context& context) { return context.get() == handle; });
}

CUresult ctx_enable_peer_access(CUcontext peer, unsigned flags) noexcept {
  const CUresult result =
      call_with_room([&] { return driver().cuCtxEnablePeerAccess(peer, flags); });
  return result == CUDA_SUCCESS ? note_peer_access(peer, true) : result;
}

CUresult ctx_disable_peer_access(CUcontext peer) noexcept {
  const CUresult result = driver().cuCtxDisablePeerAccess(peer);
  return result == CUDA_SUCCESS ? note_peer_access(peer, false) : result;
}

}  // namespace cudapool
