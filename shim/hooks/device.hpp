// Plain and pitched device memory.
#pragma once

#include "shim/serve/serve.hpp"

namespace cudapool {

CUresult mem_alloc(CUdeviceptr* out, std::size_t bytes) noexcept;
CUresult mem_alloc_pitch(CUdeviceptr* out, std::size_t* pitch, std::size_t width, std::size_t rows,
                         unsigned element) noexcept;

}  // namespace cudapool
