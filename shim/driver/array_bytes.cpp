#include "shim/driver/array_bytes.hpp"

#include <algorithm>
#include <bit>

namespace cudapool {
namespace {

bool is_between(CUarray_format format, CUarray_format first, CUarray_format last) {
  return format >= first && format <= last;
}

// The formats that are not named here hold video, in one to eight bytes a pixel.
Bytes bits_per_element(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const CUarray_format format = shape.Format;
  const auto is_any = [&](auto... formats) { return ((format == formats) || ...); };
  const Bytes channels = shape.NumChannels;
  if (is_any(CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_FLOAT)) {
    return 32 * channels;
  }
  if (is_any(CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_HALF,
             CU_AD_FORMAT_Y416) ||
      is_between(format, CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4) ||
      is_between(format, CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4)) {
    return 16 * channels;
  }
  if (is_between(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
      is_between(format, CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM)) {
    return 4;
  }
  if (is_between(format, CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 8;
  return format == CU_AD_FORMAT_NV12 ? 12 : 8 * channels;
}

Bytes in_tiles(Bytes length, Bytes most_in_a_tile) {
  return round_up(length, std::min(std::bit_ceil(length), most_in_a_tile));
}

// The card stores an image in tiles that are 64 bytes wide. Those of a flat one are 8 to 128 rows
// high, and those of a volume 8 rows high and up to 16 slices deep.
Bytes level_bytes(Bytes row_bits, Bytes rows, Bytes slices, bool is_volume) {
  const Bytes row = round_up((row_bits + 7) / 8, 64);
  if (is_volume) return row * round_up(rows, 8) * in_tiles(slices, 16);
  return row * round_up(in_tiles(rows, 128), 8) * slices;
}

}  // namespace

Bytes least_element_bytes(CUarray array) noexcept {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  if (driver().cuArray3DGetDescriptor_v2(&shape, array) != CUDA_SUCCESS) return 1;
  // The channels of a video format may share their samples.
  const bool is_plain = shape.Format <= CU_AD_FORMAT_FLOAT;
  return is_plain ? bits_per_element(shape) / 8 : 1;
}

Bytes array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept {
  constexpr Bytes longest_side = Bytes{1} << 18U;
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0 ||
      std::max({shape.Width, shape.Height, shape.Depth}) > longest_side || shape.NumChannels > 4) {
    return 0;
  }
  const bool is_volume =
      shape.Depth != 0 && (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) == 0;
  const Bytes longest = std::max({shape.Width, shape.Height, is_volume ? shape.Depth : 0});
  Bytes bytes = 0;
  for (unsigned level = 0; level < std::max(levels, 1U) && longest >> level != 0; ++level) {
    const auto side = [](Bytes length) { return std::max<Bytes>(length, 1); };
    bytes += level_bytes(side(shape.Width >> level) * bits_per_element(shape),
                         side(shape.Height >> level), side(shape.Depth >> (is_volume ? level : 0)),
                         is_volume);
  }
  return bytes > 32_KiB ? round_up(bytes, bytes > 1_MiB ? 2_MiB : 64_KiB) : bytes;
}

}  // namespace cudapool
