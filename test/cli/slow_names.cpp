// A name service that uses CUDA on another thread before it answers, and so hangs if it is asked
// under a lock that an allocation needs.
#include <cuda_runtime_api.h>
#include <pwd.h>

#include <cstring>
#include <thread>

extern "C" int getpwuid_r(uid_t, passwd* entry, char* room, std::size_t bytes, passwd** found) {
  std::thread{[] {
    void* block = nullptr;
    cudaMalloc(&block, 512);
    cudaFree(block);
  }}.join();
  *entry = {};
  entry->pw_name = std::strncpy(room, "somebody", bytes);
  *found = entry;
  return 0;
}
