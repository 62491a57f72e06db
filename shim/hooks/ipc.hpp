// Sharing a block with another process.
#pragma once

#include <string_view>

#include "shim/driver/cuda.hpp"

namespace cudapool {

// Says that a call has failed and why, the first few times, and gives the error.
CUresult refuse_loudly(std::string_view what, std::string_view why) noexcept;
// The same, for what cudaMalloc memory promises and mapped pages can't do.
CUresult refuse_on_pages(std::string_view what) noexcept;

CUresult ipc_get_mem_handle(CUipcMemHandle* handle, CUdeviceptr pointer) noexcept;

}  // namespace cudapool
