// Hands out hooks where a program looks the driver's functions up.
#pragma once

#include "shim/driver/driver.hpp"

namespace cudapool {

// Null unless the driver call of this name has a hook.
const Symbol* hooked_symbol(const char* name) noexcept;
// The hook that stands in for a driver function, or the function itself. Comparing pointers picks
// the right version of a call, and leaves unknown versions alone unless they begin a capture.
void* hook_for(const char* name, void* function, const void* caller = nullptr) noexcept;

CUresult get_proc_address(const char* name, void** function, int version,
                          cuuint64_t flags) noexcept;
CUresult get_proc_address_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) noexcept;

}  // namespace cudapool
