// Room for the library's heavy work. A thread of the program may have as little as 16 KiB of stack.
#pragma once

namespace cudapool {

void call_on_own_stack(void (*function)(const void*), const void* argument) noexcept;

// Runs `work`, which must not throw, on this thread but on a stack of the library's. Unwinding
// leads back to the caller's frames. Calls may nest. It takes no lock and uses no heap, and counts
// as a HeldLock, since such work calls parts of the C library that do.
template <typename Work>
void on_own_stack(const Work& work) noexcept {
  call_on_own_stack([](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work);
}

}  // namespace cudapool
