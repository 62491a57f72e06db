#pragma once

#include "allocator/base/bytes.hpp"

namespace cudapool {

// The machine's RAM, or the limit of the process's control group if that is less.
Bytes usable_host_bytes();

}  // namespace cudapool
