// The dlsym hook, through which a static runtime finds the driver door.
#include <dlfcn.h>

#include "shim/driver/driver.hpp"
#include "shim/driver/newer_calls.hpp"
#include "shim/entry/lookup.hpp"
#include "shim/entry/real_runtime.hpp"
#include "shim/platform/loader.hpp"
#include "shim/platform/x86_64.hpp"

namespace cudapool {
namespace {

// The exports alone must not make a program think that a call exists. The result passes through
// memory so that glibc sees this library, not the caller, asking for the next one.
void* look_past_exports(void* /*handle*/, const char* name) {
  void* volatile function = libc_dlsym()(RTLD_NEXT, name);
  return function;
}

void* look_up_driver_call(void* handle, const char* name) {
  // Finding the driver clears dlerror, so it comes before the lookup whose error the caller reads.
  const bool has_driver = driver().found.load();
  void* function = next_dlsym()(handle, name);
  // The caller's default scope may hold a driver that this library's does not.
  if (function == nullptr && handle == RTLD_DEFAULT && has_driver) {
    function = next_dlsym()(driver().library.load(), name);
  }
  if (function != nullptr && module_of(function) == module_of(&driver_entries)) {
    return *hooked_symbol(name) ? function : look_past_exports(handle, name);
  }
  return has_driver ? hook_for(name, function, __builtin_return_address(0)) : function;
}

}  // namespace

// Picks the function that dlsym jumps to. It runs before constructors and sanitizers have started,
// when only lookups of other names are made.
extern "C" [[gnu::used, gnu::visibility("hidden"),
             gnu::no_sanitize("address", "thread", "undefined")]] Dlsym
cudapool_route_dlsym(void* handle, const char* name) noexcept {
  const Dlsym next = next_dlsym();
  if (handle == RTLD_NEXT || name == nullptr || name[0] != 'c' || name[1] != 'u') return next;
  if (name[2] >= 'A' && name[2] <= 'Z') {
    const bool has_hook = hooked_symbol(name) != nullptr || names_a_capture_call(name);
    return has_hook ? &look_up_driver_call : next;
  }
  if (handle != RTLD_DEFAULT || name[2] != 'd' || !is_runtime_export(name)) return next;
  return is_any_runtime_loaded() ? next : &look_past_exports;
}

}  // namespace cudapool

// glibc reads the return address to learn who asks.
CUDAPOOL_EXPORT_ROUTED(dlsym, cudapool_route_dlsym)
