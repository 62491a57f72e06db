// Copies and fills.
#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
namespace {

// With unified addressing the driver tells host from device memory itself.
template <class Call, class... Stream>
cudaError_t copy_rows(Call call, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                      size_t width, size_t rows, cudaMemcpyKind kind, Stream... stream) {
  return enter([&] {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (rows > 1 && (width > to_pitch || width > from_pitch)) return cudaErrorInvalidPitchValue;
    CUDA_MEMCPY2D request{};
    request.dstMemoryType = request.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
    request.dstDevice = address_of(to);
    request.dstPitch = to_pitch;
    request.srcDevice = address_of(from);
    request.srcPitch = from_pitch;
    request.WidthInBytes = width;
    request.Height = rows;
    return call(&request, stream...);
  });
}

template <class Call, class... Stream>
cudaError_t copy_bytes(Call call, void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                       Stream... stream) {
  return enter([&] {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    return call(address_of(to), address_of(from), bytes, stream...);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_bytes(DRIVER(cuMemcpy), to, from, bytes, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_bytes(DRIVER(cuMemcpyAsync), to, from, bytes, kind, stream);
}

cudaError_t cudaMemcpyPeer(void* to, int, const void* from, int, size_t bytes) {
  return copy_bytes(DRIVER(cuMemcpy), to, from, bytes, cudaMemcpyDefault);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes,
                                cudaStream_t stream) {
  return copy_bytes(DRIVER(cuMemcpyAsync), to, from, bytes, cudaMemcpyDefault, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t rows, cudaMemcpyKind kind) {
  return copy_rows(DRIVER(cuMemcpy2D_v2), to, to_pitch, from, from_pitch, width, rows, kind);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows(DRIVER(cuMemcpy2DAsync_v2), to, to_pitch, from, from_pitch, width, rows, kind,
                   stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return forward(DRIVER(cuMemsetD8_v2), address_of(to), value, bytes);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return forward(DRIVER(cuMemsetD8Async), address_of(to), value, bytes, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t rows) {
  return forward(DRIVER(cuMemsetD2D8_v2), address_of(to), pitch, value, width, rows);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t rows,
                              cudaStream_t stream) {
  return forward(DRIVER(cuMemsetD2D8Async), address_of(to), pitch, value, width, rows, stream);
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return enter([&] {
    for (std::size_t slice = 0; slice < extent.depth; ++slice) {
      const CUdeviceptr start = address_of(to.ptr) + slice * to.pitch * to.ysize;
      const auto code =
          DRIVER(cuMemsetD2D8_v2)(start, to.pitch, value, extent.width, extent.height);
      if (code != cudaSuccess) return code;
    }
    return cudaSuccess;
  });
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
