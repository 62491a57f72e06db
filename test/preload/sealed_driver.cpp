// Refuses to change the protection of the driver's pages, as a strict security policy would.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

extern "C" int mprotect(void* start, size_t bytes, int protection) noexcept {
  Dl_info module{};
  if (dladdr(start, &module) == 0 || std::strstr(module.dli_fname, "libcuda.so") == nullptr) {
    return static_cast<int>(syscall(SYS_mprotect, start, bytes, protection));
  }
  errno = EACCES;
  return -1;
}
