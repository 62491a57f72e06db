// Sharing a block with another process.
#pragma once

#include <string_view>

#include "shim/driver/cuda.hpp"

namespace cudapool {

// For what cudaMalloc memory promises and mapped pages can't do: says so, and gives the error.
CUresult refuse_on_pages(std::string_view what) noexcept;

CUresult ipc_get_mem_handle(CUipcMemHandle* handle, CUdeviceptr pointer) noexcept;

}  // namespace cudapool
