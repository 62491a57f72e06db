// Pinned host memory.
#pragma once

#include "shim/serve/serve.hpp"

namespace cudapool {

CUresult mem_alloc_host(void** out, std::size_t bytes) noexcept;
CUresult mem_host_alloc(void** out, std::size_t bytes, unsigned flags) noexcept;

}  // namespace cudapool
