// Stream-ordered memory. The untemplated functions take explicit handles.
#pragma once

#include "shim/serve/serve.hpp"

namespace cudapool {

// These two succeed whole, or change nothing.
Address try_alloc_async(Bytes bytes, CUstream stream) noexcept;
bool try_free_async(Address address, CUstream stream) noexcept;

// With no `pool`, from the current pool of the stream's device.
CUresult alloc_async(CUdeviceptr* out, Bytes bytes, std::optional<CUmemoryPool> pool,
                     CUstream stream) noexcept;
CUresult free_async(CUdeviceptr pointer, CUstream stream) noexcept;

template <DefaultStream meaning>
CUresult mem_alloc_async(CUdeviceptr* out, std::size_t bytes, CUstream stream) noexcept {
  stream = explicit_handle(stream, meaning);
  const Address address = out != nullptr ? try_alloc_async(bytes, stream) : Address{};
  if (address == Address{}) return alloc_async(out, bytes, std::nullopt, stream);
  *out = raw(address);
  return CUDA_SUCCESS;
}

template <DefaultStream meaning>
CUresult mem_alloc_from_pool(CUdeviceptr* out, std::size_t bytes, CUmemoryPool pool,
                             CUstream stream) noexcept {
  return alloc_async(out, bytes, pool, explicit_handle(stream, meaning));
}

template <DefaultStream meaning>
CUresult mem_free_async(CUdeviceptr pointer, CUstream stream) noexcept {
  stream = explicit_handle(stream, meaning);
  return try_free_async(Address{pointer}, stream) ? CUDA_SUCCESS : free_async(pointer, stream);
}

}  // namespace cudapool
