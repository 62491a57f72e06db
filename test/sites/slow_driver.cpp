// Preloaded, this makes the simulated driver's allocator as slow as a real one.
#include <unistd.h>

#include <string_view>

extern "C" void cudasim_before_call(const char* symbol) {
  for (const std::string_view slow :
       {"cuMemAlloc_v2", "cuMemAllocManaged", "cuMemHostAlloc", "cuMemAllocAsync", "cuMemCreate"}) {
    if (symbol == slow) usleep(2000);
  }
}
