// The calls of a driver that is newer than the table. Any of them might begin a capture, or put
// work in a stream, so the first use of one makes the pool leave all new blocks to the driver.
#pragma once

#include <link.h>

namespace cudapool {

// Once, before the driver's symbols are redirected. Gives a reason to pool nothing at all, or null.
const char* find_newer_calls(const dl_phdr_info& library) noexcept;

// What stands in for such a call, or else the function itself.
void* watcher_for(void* function) noexcept;

}  // namespace cudapool
