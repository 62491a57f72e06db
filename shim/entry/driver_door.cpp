// The exported driver symbols and the lookups, all made from the table in symbols.hpp.
#include <cstring>

#include "shim/entry/lookup.hpp"
#include "shim/hooks/arrays.hpp"
#include "shim/hooks/async.hpp"
#include "shim/hooks/contexts.hpp"
#include "shim/hooks/device.hpp"
#include "shim/hooks/free.hpp"
#include "shim/hooks/ipc.hpp"
#include "shim/hooks/managed.hpp"
#include "shim/hooks/mapped.hpp"
#include "shim/hooks/memory_pools.hpp"
#include "shim/hooks/newer_captures.hpp"
#include "shim/hooks/pinned.hpp"
#include "shim/hooks/pressure.hpp"
#include "shim/hooks/queries.hpp"
#include "shim/hooks/streams.hpp"
#include "shim/hooks/work.hpp"
#include "shim/platform/loader.hpp"
#include "shim/platform/x86_64.hpp"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cudapool {

#define CUDAPOOL_SKIP(symbol)
#define CUDAPOOL_RETRYING(hook, symbol) hook(symbol, retrying<&Driver::symbol>)

// Each hook must convert to the type that the driver's header declares. The export jumps to it,
// so that no signature is written twice.
#define CUDAPOOL_EXPORT(symbol, ...)                                                \
  extern "C" [[gnu::used, gnu::visibility("hidden")]] constinit decltype(&::symbol) \
      const cudapool_hook_##symbol = &__VA_ARGS__;                                  \
  CUDAPOOL_EXPORT_JUMP(symbol, cudapool_hook_##symbol)
#define CUDAPOOL_EXPORT_RETRY(symbol) CUDAPOOL_RETRYING(CUDAPOOL_EXPORT, symbol)
CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_EXPORT, CUDAPOOL_EXPORT_RETRY, CUDAPOOL_SKIP)

namespace {

struct Hook {
  const char* name;
  const Symbol* real;
  const void* handler;  // points to the pointer above, which keeps the table a constant
};

#define CUDAPOOL_ROW(symbol, ...) Hook{#symbol, &driver_entries.symbol, &cudapool_hook_##symbol},
constexpr std::array hooks{CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_ROW, CUDAPOOL_ROW, CUDAPOOL_SKIP)};

}  // namespace

const Symbol* hooked_symbol(const char* name) noexcept {
  for (const Hook& hook : hooks) {
    if (std::strcmp(hook.name, name) == 0) return hook.real;
  }
  return nullptr;
}

void* hook_for(const char* name, void* function, const void* caller) noexcept {
  if (function == nullptr) return function;
  driver();
  for (const Hook& hook : hooks) {
    void* next = hook.real->next.load(std::memory_order_relaxed);
    void* own = hook.real->own.load(std::memory_order_relaxed);
    if (function != next && function != own) continue;
    // A library whose hook this one calls is looking for the driver beneath itself.
    if (caller != nullptr && next != own && module_of(caller) == module_of(next)) return own;
    std::memcpy(&function, hook.handler, sizeof function);
    return function;
  }
  return names_a_capture_call(name) ? hook_newer_capture(function) : function;
}

CUresult get_proc_address(const char* name, void** function, int version,
                          cuuint64_t flags) noexcept {
  const CUresult result = driver().cuGetProcAddress(name, function, version, flags);
  if (result == CUDA_SUCCESS && function != nullptr) *function = hook_for(name, *function);
  return result;
}

CUresult get_proc_address_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) noexcept {
  const CUresult result = driver().cuGetProcAddress_v2(name, function, version, flags, status);
  if (result == CUDA_SUCCESS && function != nullptr) *function = hook_for(name, *function);
  return result;
}

}  // namespace cudapool

#pragma GCC diagnostic pop
