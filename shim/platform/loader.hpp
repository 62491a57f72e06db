// The dynamic loader, past this library's own dlsym.
#pragma once

namespace cudapool {

using Dlsym = void* (*)(void* handle, const char* name);

// These two are safe before constructors have run and before a sanitizer has started.
Dlsym libc_dlsym() noexcept;
// What the program would have reached without this library: libc's, or another library's hook.
Dlsym next_dlsym() noexcept;

// The base address of the module that holds `address`, or null.
const void* module_of(const void* address) noexcept;

}  // namespace cudapool
