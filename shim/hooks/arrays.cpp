#include "shim/hooks/arrays.hpp"

#include "shim/driver/array_bytes.hpp"

namespace cudapool {
namespace {

template <typename Handle, typename Call>
CUresult create_array(Handle* out, Bytes bytes, const Call& call) try {
  Process* process = bytes != 0 && out != nullptr ? Process::start() : nullptr;
  if (process == nullptr) return call_with_room(call);
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* context = process->current_context();
  Source* source = context != nullptr ? context->owner().source(Slot::array) : nullptr;
  if (source == nullptr) return call_with_room(call);
  Object array;
  Object::Share& share = array.shares.emplace_back(Object::Share{&context->owner(), {}, bytes});
  const CUresult result = take_counted(*process, *source, bytes, std::cref(call), share.address);
  if (result == CUDA_SUCCESS) remember(*process, Slot::array, *out, std::move(array));
  return result;
} catch (const std::bad_alloc&) {
  return call_with_room(call);
}

}  // namespace

CUresult array_create(CUarray* out, const CUDA_ARRAY_DESCRIPTOR* shape) noexcept {
  const Bytes bytes =
      shape != nullptr
          ? array_bytes({shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}, 1)
          : 0;
  return create_array(out, bytes, [&] { return driver().cuArrayCreate_v2(out, shape); });
}

CUresult array_3d_create(CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape) noexcept {
  return create_array(out, shape != nullptr ? array_bytes(*shape, 1) : 0,
                      [&] { return driver().cuArray3DCreate_v2(out, shape); });
}

CUresult mipmap_create(CUmipmappedArray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                       unsigned levels) noexcept {
  return create_array(out, shape != nullptr ? array_bytes(*shape, levels) : 0,
                      [&] { return driver().cuMipmappedArrayCreate(out, shape, levels); });
}

}  // namespace cudapool
