// Plain and pitched device memory.
#pragma once

#include "shim/hooks/serve.hpp"

namespace cudapool {

// The driver's layout of a pitched block. No bytes if the driver should judge the request.
struct Pitched {
  Bytes pitch = 0;
  Bytes bytes = 0;
};
Pitched pitched(Bytes width, Bytes rows) noexcept;

CUresult mem_alloc(CUdeviceptr* out, std::size_t bytes) noexcept;
CUresult mem_alloc_pitch(CUdeviceptr* out, std::size_t* pitch, std::size_t width, std::size_t rows,
                         unsigned element) noexcept;

}  // namespace cudapool
