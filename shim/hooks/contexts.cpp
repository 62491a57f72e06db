#include "shim/hooks/contexts.hpp"

#include "shim/hooks/pressure.hpp"

namespace cudapool {
namespace {

// The current context may now reach, or no longer reach, the memory of `owner_handle`.
void note_peer_access(CUcontext owner_handle, bool has_access) {
  Process* process = Process::start();
  if (process == nullptr) return;
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* user = process->current_context();
  Context* owner = process->contexts().learn(owner_handle);
  if (user == nullptr || owner == nullptr) {
    if (has_access) process->contexts().lose_track_of_peers();
    return;
  }
  owner->owner().set_peer(user->owner(), has_access);
  if (has_access) complete_fences(*process, owner->owner());
}

}  // namespace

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
  if (result == CUDA_SUCCESS) note_peer_access(peer, true);
  return result;
}

CUresult ctx_disable_peer_access(CUcontext peer) noexcept {
  const CUresult result = driver().cuCtxDisablePeerAccess(peer);
  if (result == CUDA_SUCCESS) note_peer_access(peer, false);
  return result;
}

}  // namespace cudapool
