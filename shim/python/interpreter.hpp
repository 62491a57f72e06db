// The CPython in this process, if there is one. Nothing here takes the GIL or needs it.
#pragma once

#include <string>

#include "shim/python/layout.hpp"

namespace cudapool {

// True once the interpreter has begun to finalize: after the program's atexit functions, and
// before its modules are cleared. It uses no heap and little stack.
bool python_is_ending() noexcept;
// True if the process has one that can say so for good, with no lock.
bool python_is_loaded() noexcept;

namespace python {

// Where a walk of the calling thread's frames starts. They can't change, and their interpreter
// can't be unloaded, while the thread is inside a native call.
struct Thread {
  const Layout* layout = nullptr;
  Pointer frame = nullptr;  // the innermost; null if there are none to read
  Pointer c_frame = nullptr;
  std::byte* code_type = nullptr;
  int (*is_ending)() = nullptr;
};
// It uses no heap and little stack.
Thread this_thread() noexcept;
// Another thread's frames stay as they are only while the caller holds the GIL.
Thread thread_of_state(Pointer state) noexcept;

// A sentence for the report, if this_thread has met an interpreter that it can't read.
std::string unknown_interpreter_note();

}  // namespace python
}  // namespace cudapool
