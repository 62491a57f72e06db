// Has the interpreter's main thread call a function, between two of its instructions.
#pragma once

namespace cudapool::python {

// It takes no GIL. It does nothing if Python was loaded after this library, or is ending.
void call_soon(int (*function)(void*)) noexcept;
// For such a function: calls one of a module that has been imported, and ignores what it raises.
void call_in_module(const char* module, const char* function) noexcept;

}  // namespace cudapool::python
