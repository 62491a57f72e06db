// Preloaded, it puts the larger tensors of a real PyTorch for the CPU on the simulated GPU, whose
// memory the host can address. TENSOR_CACHE names the stand-in cache that they come from.
#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <set>

namespace {

struct Cache {
  void* library = dlopen(std::getenv("TENSOR_CACHE"), RTLD_NOW);
  void* (*make)(std::size_t) = reinterpret_cast<decltype(make)>(dlsym(library, "make_tensor"));
  void (*free)(void*) = reinterpret_cast<decltype(free)>(dlsym(library, "free_tensor"));
  std::mutex mutex;
  std::set<void*> tensors;
};

// Tensors are freed until the very end.
Cache& cache() {
  static auto* const one = new Cache;
  return *one;
}

}  // namespace

namespace c10 {

void* alloc_cpu(std::size_t bytes) {
  constexpr std::size_t least_on_gpu = 16384;
  if (bytes < least_on_gpu)
    return bytes != 0 ? std::aligned_alloc(64, (bytes + 63) / 64 * 64) : nullptr;
  const std::lock_guard guard{cache().mutex};
  void* tensor = cache().make(bytes);
  if (tensor == nullptr) throw std::bad_alloc{};
  return *cache().tensors.insert(tensor).first;
}

void free_cpu(void* pointer) {
  const std::lock_guard guard{cache().mutex};
  cache().tensors.erase(pointer) != 0 ? cache().free(pointer) : std::free(pointer);
}

}  // namespace c10
