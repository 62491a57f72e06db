#include "shim/driver/driver.hpp"

#include <dlfcn.h>

#include <cerrno>

#include "shim/platform/loader.hpp"

namespace cudapool {
namespace {

// Libraries preloaded after this one keep their hooks, whether they export them or hook dlsym.
void resolve(Symbol& symbol, void* library, const char* name) {
  void* own = libc_dlsym()(library, name);
  if (own == nullptr) return;
  void* next = libc_dlsym()(RTLD_NEXT, name);
  if (next == nullptr || next == own) next = next_dlsym()(library, name);
  symbol.own.store(own, std::memory_order_relaxed);
  symbol.next.store(next != nullptr ? next : own, std::memory_order_relaxed);
}

}  // namespace

constinit Driver driver_entries;

void find_driver() noexcept {
  const int saved_errno = errno;
  // The handle stays open, so that the entry points stay valid.
  if (void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); library != nullptr) {
#define CUDAPOOL_RESOLVE(symbol, ...) resolve(driver_entries.symbol, library, #symbol);
    CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_RESOLVE, CUDAPOOL_RESOLVE, CUDAPOOL_RESOLVE)
#undef CUDAPOOL_RESOLVE
    driver_entries.library.store(library, std::memory_order_relaxed);
    driver_entries.found.store(true, std::memory_order_release);
  }
  dlerror();
  errno = saved_errno;
}

}  // namespace cudapool
