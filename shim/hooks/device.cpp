#include "shim/hooks/device.hpp"

namespace cudapool {
namespace {

// The driver's layout of a pitched block. No bytes if the driver should judge the request.
struct Pitched {
  Bytes pitch = 0;
  Bytes bytes = 0;
};

Pitched pitched(Bytes width, Bytes rows) noexcept {
  constexpr Bytes pitch_unit = 512;
  constexpr Bytes widest = 1_GiB;
  const Bytes pitch = round_up(width, pitch_unit);
  Bytes bytes = 0;
  if (width > widest || __builtin_mul_overflow(pitch, rows, &bytes)) return {};
  return {pitch, bytes};
}

}  // namespace

CUresult mem_alloc(CUdeviceptr* out, std::size_t bytes) noexcept {
  return allocate_into(out, Slot::device, bytes,
                       [&] { return driver().cuMemAlloc_v2(out, bytes); });
}

CUresult mem_alloc_pitch(CUdeviceptr* out, std::size_t* pitch, std::size_t width, std::size_t rows,
                         unsigned element) noexcept {
  const Pitched layout = pitched(width, rows);
  bool forwarded = false;
  const auto call = [&] {
    const CUresult result = driver().cuMemAllocPitch_v2(out, pitch, width, rows, element);
    forwarded = result == CUDA_SUCCESS;
    return result;
  };
  if (out == nullptr || pitch == nullptr || (element != 4 && element != 8 && element != 16)) {
    return call();
  }
  const CUresult result = allocate_into(out, Slot::device, layout.bytes, call);
  if (result == CUDA_SUCCESS && !forwarded) *pitch = layout.pitch;
  return result;
}

}  // namespace cudapool
