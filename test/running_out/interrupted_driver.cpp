// Preloaded after the pool, this holds up the thread that answers a neighbour as it gives a chunk
// back. INTERRUPTION is a signal's number, or 0 to wait until the file "go on" exists.
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  if (const char* interruption = std::getenv("INTERRUPTION"); gettid() != getpid()) {
    close(creat("interrupted", 0600));
    const auto signal = static_cast<int>(std::strtol(interruption, nullptr, 10));
    kill(getpid(), signal);
    while (access("go on", F_OK) != 0) usleep(1000);
  }
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), __func__);
  return reinterpret_cast<decltype(&cuMemFreeAsync)>(function)(pointer, stream);
}
