// What a loaded module exports, read from its own tables.
#pragma once

#include <link.h>

#include <string_view>

namespace cudapool {

// Null unless the module itself defines the name. Unlike dlsym, it sees a module in any scope,
// leaves dlerror alone, and doesn't wait for another thread's dlopen to run its constructors.
// It is for a callback of dl_iterate_phdr, during which no module goes away.
void* export_of(const dl_phdr_info& module, std::string_view name) noexcept;

}  // namespace cudapool
