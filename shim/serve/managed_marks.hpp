// Undoes the advice and the attachment that a pooled managed block's owner gave it.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

// The program's range in the driver's terms.
struct ManagedRange {
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
};

// For a claimed block whose users have been waited for. False if the marks can't be undone.
bool clear_marks(const Claim& claim) noexcept;

}  // namespace cudapool
