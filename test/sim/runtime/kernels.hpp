// The call behind nvcc's <<<...>>>, which only nvcc's own headers declare.
#pragma once

#include <cuda_runtime_api.h>

extern "C" cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                                          void** arguments, size_t shared_bytes,
                                          cudaStream_t stream);
