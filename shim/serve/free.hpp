// The frees that are not ordered by a stream.
#pragma once

#include "shim/serve/serve.hpp"

namespace cudapool {

CUresult mem_free(CUdeviceptr pointer) noexcept;
CUresult mem_free_host(void* pointer) noexcept;

// What the driver says to a stream-ordered call on `stream` now, asked with a scratch block.
CUresult verdict_in_stream(CUstream stream) noexcept;
// Passes on the driver's answer to the free of a pointer that is not on record.
CUresult note_refusal(Process& process, CUdeviceptr pointer, CUresult result) noexcept;
// Ends a claim as the driver's or the GPU's answer says, and passes that on.
CUresult conclude(Process& process, Claim& claim, CUresult result) noexcept;

}  // namespace cudapool
