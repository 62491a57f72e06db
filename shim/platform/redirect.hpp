// Makes every way of finding a library's function lead to another.
#pragma once

#include <link.h>

namespace cudapool {

// Gives what is to stand in for a function of the library, or the function itself.
using StandIn = void* (*)(void* function) noexcept;

// Rewrites this process's copy of the library's symbol table, which all later lookups read, and the
// slots of other modules that are bound to it already. No code is changed. False if the system
// forbids a write. One thread at a time.
bool redirect_exports(const dl_phdr_info& library, StandIn stand_in) noexcept;

}  // namespace cudapool
