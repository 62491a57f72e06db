#include "shim/driver/driver.hpp"

#include <dlfcn.h>

#include "shim/platform/kept_errno.hpp"
#include "shim/platform/loader.hpp"

namespace cudapool {
namespace {

// Another thread may have found the driver first, and made its symbols lead to the hooks.
void resolve(Symbol& symbol, void* library, const char* name) {
  void* own = libc_dlsym()(library, name);
  void* next = own != nullptr ? next_dlsym()(library, name) : nullptr;
  if (own == nullptr || driver_entries.found.load()) return;
  symbol.own.store(own, std::memory_order_relaxed);
  symbol.next.store(next != nullptr ? next : own, std::memory_order_relaxed);
}

}  // namespace

constinit Driver driver_entries;

void find_driver() noexcept {
  const KeptErrno kept;
  // The handle stays open, so that the entry points stay valid.
  if (void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); library != nullptr) {
#define CUDAPOOL_RESOLVE(symbol, ...) resolve(driver_entries.symbol, library, #symbol);
    CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_RESOLVE, CUDAPOOL_RESOLVE, CUDAPOOL_RESOLVE)
#undef CUDAPOOL_RESOLVE
    driver_entries.library.store(library, std::memory_order_relaxed);
    driver_entries.found.store(true, std::memory_order_release);
  }
  dlerror();
}

}  // namespace cudapool
