// Hooks frees as MPICH 4.1.2 to 4.3.0 do. It keeps IPC handles by address, and only a free that it
// hears drops one. Both hooks take one plain mutex.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

namespace {

std::mutex mutex;
std::map<const void*, cudaIpcMemHandle_t> handles;
int frees = 0;

// Some releases open the library by name, and others take the next definition.
template <typename Function>
Function* original(const char* library, const char* name) {
  void* from = std::getenv("HOOKS_BY_NAME") != nullptr ? dlopen(library, RTLD_LAZY) : RTLD_NEXT;
  return reinterpret_cast<Function*>(dlsym(from, name));
}

void hear_free(const void* block) {
  frees += block != nullptr ? 1 : 0;
  handles.erase(block);
}

}  // namespace

extern "C" {

cudaError_t cudaFree(void* block) {
  const std::lock_guard guard{mutex};
  hear_free(block);
  return original<decltype(cudaFree)>("libcudart.so.13", "cudaFree")(block);
}

CUresult cuMemFree_v2(CUdeviceptr block) {
  const std::lock_guard guard{mutex};
  hear_free(reinterpret_cast<void*>(block));
  return original<decltype(cuMemFree_v2)>("libcuda.so.1", "cuMemFree_v2")(block);
}

int frees_heard() { return frees; }

cudaIpcMemHandle_t handle_to_send(void* block) {
  const auto [entry, is_new] = handles.try_emplace(block);
  if (is_new) cudaIpcGetMemHandle(&entry->second, block);
  return entry->second;
}

}  // extern "C"
