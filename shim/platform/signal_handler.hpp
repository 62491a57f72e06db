#pragma once

namespace cudapool {

// Whether the caller was reached from a signal's handler, which may have interrupted the heap or
// the driver. Also true if the stack can't be followed to its start.
bool may_be_in_signal_handler() noexcept;

}  // namespace cudapool
