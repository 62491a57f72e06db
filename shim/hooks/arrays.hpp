// Arrays and mipmaps.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

CUresult array_create(CUarray* out, const CUDA_ARRAY_DESCRIPTOR* shape) noexcept;
CUresult array_3d_create(CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape) noexcept;
CUresult mipmap_create(CUmipmappedArray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                       unsigned levels) noexcept;

}  // namespace cudapool
