// The starts and ends of contexts, and peer access between them.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

CUresult make_context(CUcontext* out, CUdevice ordinal, const DriverCall& call) noexcept;
CUresult primary_ctx_retain(CUcontext* out, CUdevice ordinal) noexcept;

// The device is the last argument in each version of the call.
template <auto entry, typename... Arguments>
CUresult ctx_create(CUcontext* out, Arguments... arguments) noexcept {
  const auto call = [&] { return retrying<entry>(out, arguments...); };
  return make_context(out, std::get<sizeof...(Arguments) - 1>(std::tuple{arguments...}),
                      std::cref(call));
}

// Runs `call` while the library keeps off all contexts. If it succeeds, forgets those that `ended`,
// and any that the call has ended on the side: a green context may be the primary's last user.
template <typename Call, typename Ended>
CUresult tearing_down(const Call& call, const Ended& ended) noexcept {
  Process* process = Process::running();
  if (process == nullptr) return call();
  const Lifetimes::Hold hold{process->lifetimes(), Lifetimes::Purpose::teardown};
  // Async memory outlives its context, and a memset on it may not.
  process->finish_clearing();
  const CUresult result = call();
  Context* context = result == CUDA_SUCCESS ? process->contexts().find_if(ended) : nullptr;
  if (context != nullptr) process->end_context(*context);
  process->end_lost_contexts();
  return result;
}

inline bool is_primary_of(const Context& context, CUdevice device) {
  return context.is_primary() && context.gpu().ordinal() == device;
}

template <auto entry>
CUresult ctx_destroy(CUcontext handle) noexcept {
  return tearing_down([&] { return (driver().*entry)(handle); },
                      [&](const Context& context) { return context.get() == handle; });
}

template <auto entry>
CUresult primary_ctx_reset(CUdevice device) noexcept {
  return tearing_down([&] { return (driver().*entry)(device); },
                      [&](const Context& context) { return is_primary_of(context, device); });
}

template <auto entry>
CUresult primary_ctx_release(CUdevice device) noexcept {
  return tearing_down([&] { return (driver().*entry)(device); },
                      [](const Context&) { return false; });
}

CUresult ctx_detach(CUcontext handle) noexcept;
CUresult green_ctx_destroy(CUgreenCtx green) noexcept;
CUresult ctx_enable_peer_access(CUcontext peer, unsigned flags) noexcept;
CUresult ctx_disable_peer_access(CUcontext peer) noexcept;

// Before others get at a context's memory: a fence orders reuse within the context only.
void complete_fences(Process& process, Context& context) noexcept;

}  // namespace cudapool
