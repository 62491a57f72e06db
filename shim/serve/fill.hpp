// What a new block holds: CUDAPOOL_FILL.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

// Zeroes the dirty bytes of a pooled block that the program doesn't have yet. If that can't be done
// in good time, it withdraws the block and gives false. `holder` is the source that has the block.
bool clear_new_block(Process& process, const Source& holder, const Request& request,
                     Address address) noexcept;

// A plain free leaves its context idle, which is the one time at which a memset is sure to run at
// once. This spares the block's next owner a wait. The claim's users have been waited for.
void clear_freed_block(Process& process, Claim& claim) noexcept;

// For `always` and `poison`, which fill the driver's blocks too.
void fill_whole_block(Process& process, const Source& source, const Request& request,
                      Address address) noexcept;

}  // namespace cudapool
