// Sharing a block with another process.
#pragma once

#include "shim/driver/cuda.hpp"

namespace cudapool {

CUresult ipc_get_mem_handle(CUipcMemHandle* handle, CUdeviceptr pointer) noexcept;

}  // namespace cudapool
