// Counts mutexes, and the heap's own lock, in HeldLock. The linker sends only this library's calls
// here, those of its copy of the C++ runtime among them.
#include <pthread.h>

#include <cstddef>

#include "allocator/base/held_lock.hpp"

using cudapool::HeldLock;

extern "C" {

int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __real_pthread_mutex_trylock(pthread_mutex_t* mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t* mutex);
void* __real_malloc(std::size_t bytes);
void* __real_aligned_alloc(std::size_t alignment, std::size_t bytes);
void __real_free(void* memory);

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  HeldLock::taking();
  return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  HeldLock::taking();
  const int error = __real_pthread_mutex_trylock(mutex);
  if (error != 0) HeldLock::released();
  return error;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t* mutex) {
  const int error = __real_pthread_mutex_unlock(mutex);
  HeldLock::released();
  return error;
}

void* __wrap_malloc(std::size_t bytes) {
  const HeldLock heap;
  return __real_malloc(bytes);
}

void* __wrap_aligned_alloc(std::size_t alignment, std::size_t bytes) {
  const HeldLock heap;
  return __real_aligned_alloc(alignment, bytes);
}

void __wrap_free(void* memory) {
  const HeldLock heap;
  __real_free(memory);
}

}  // extern "C"
