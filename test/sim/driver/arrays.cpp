// Arrays take card memory and hold no data.
#include <bit>

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/resources.hpp"

namespace cudapool::sim {
namespace {

// A card stores an array in tiles. With these, 1920 by 1080 floats (7.9 MiB) take 10 MiB.
constexpr std::uint64_t tile_width_bytes = 64;
constexpr std::uint64_t most_tile_rows = 128;

std::uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  constexpr std::size_t longest_side = 1 << 17;
  require(shape.Width > 0 && std::max({shape.Width, shape.Height, shape.Depth}) <= longest_side);
  require(shape.NumChannels == 1 || shape.NumChannels == 2 || shape.NumChannels == 4);
  forbid_unsafe_call();
  const CUarray_format format = shape.Format;
  const bool narrow = format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8;
  const bool half = format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 ||
                    format == CU_AD_FORMAT_HALF;
  const std::uint64_t channel_bytes = narrow ? 1 : (half ? 2 : 4);
  std::uint64_t row_bytes = channel_bytes * shape.NumChannels * shape.Width;
  std::uint64_t rows = std::max<std::size_t>(shape.Height, 1);
  if (machine().settings.overheads) {
    row_bytes = round_up(row_bytes, tile_width_bytes);
    rows = round_up(rows, std::min(std::bit_ceil(rows), most_tile_rows));
  }
  return row_bytes * rows * std::max<std::size_t>(shape.Depth, 1);
}

template <class Handle>
void create_array(Handle* handle, std::uint64_t bytes) {
  require(handle != nullptr);
  *handle = static_cast<Handle>(create_resource(bytes));
}

}  // namespace

extern "C" {

CUresult cuArrayCreate_v2(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return enter(__func__, [&] {
    const auto& flat = out(shape);
    create_array(handle,
                 array_bytes({flat.Width, flat.Height, 0, flat.Format, flat.NumChannels, 0}));
  });
}

CUresult cuArray3DCreate_v2(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return enter(__func__, [&] { create_array(handle, array_bytes(out(shape))); });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  return enter(__func__, [&] {
    const std::uint64_t first_level = array_bytes(out(shape));
    create_array(handle, first_level + (levels > 1 ? first_level / 3 : 0));
  });
}

CUresult cuArrayDestroy(CUarray handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

}  // extern "C"
}  // namespace cudapool::sim
