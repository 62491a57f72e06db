// Arrays, modules and kernels. Arrays and modules take card memory and hold no data.
#include <unistd.h>

#include "test/sim/cudasim.h"
#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

template <class Handle>
void create_resource(Handle* handle, std::uint64_t bytes) {
  require(handle != nullptr);
  const auto context = working_context();
  const auto resource = std::make_shared<Resource>(context, context->device.memory);
  resize_or_refuse(resource->memory, bytes);
  *handle = static_cast<Handle>(machine().resources.add(resource));
}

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
  return channel_bytes * shape.NumChannels * shape.Width * std::max<std::size_t>(shape.Height, 1) *
         std::max<std::size_t>(shape.Depth, 1);
}

void load_module(CUmodule* handle, const void* image) {
  require(image != nullptr);
  create_resource(handle, page_bytes);
}

// No image is read, so every name exists.
void* kernel_named(const char* name) {
  require(name != nullptr);
  return const_cast<std::string*>(&*machine().kernels.emplace(name).first);
}

}  // namespace

extern "C" {

CUresult cuArrayCreate_v2(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return enter(__func__, [&] {
    const auto& flat = out(shape);
    create_resource(handle,
                    array_bytes({flat.Width, flat.Height, 0, flat.Format, flat.NumChannels, 0}));
  });
}

CUresult cuArray3DCreate_v2(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return enter(__func__, [&] { create_resource(handle, array_bytes(out(shape))); });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  return enter(__func__, [&] {
    const std::uint64_t first_level = array_bytes(out(shape));
    create_resource(handle, first_level + (levels > 1 ? first_level / 3 : 0));
  });
}

CUresult cuArrayDestroy(CUarray handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

CUresult cuModuleLoad(CUmodule* handle, const char* path) {
  return enter(__func__, [&] {
    require(path == nullptr || access(path, R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
    load_module(handle, path);
  });
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return enter(__func__, [&] { load_module(handle, image); });
}

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  return enter(__func__, [&] { load_module(handle, image); });
}

CUresult cuModuleLoadFatBinary(CUmodule* handle, const void* image) {
  return enter(__func__, [&] { load_module(handle, image); });
}

CUresult cuModuleUnload(CUmodule handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return enter(__func__, [&] {
    machine().resources.at(handle);
    out(function) = static_cast<CUfunction>(kernel_named(name));
  });
}

// A library belongs to no context, and loads lazily, so it takes no card memory.
CUresult cuLibraryLoadData(CUlibrary* handle, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return enter(__func__, [&] {
    require(handle != nullptr && image != nullptr);
    const auto library = std::make_shared<Resource>(std::weak_ptr<Context>(), device_at(0).memory);
    *handle = static_cast<CUlibrary>(machine().resources.add(library));
  });
}

CUresult cuLibraryUnload(CUlibrary handle) {
  return enter(__func__, [&] { machine().resources.remove(handle); });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  return enter(__func__, [&] {
    machine().resources.at(handle);
    out(kernel) = static_cast<CUkernel>(kernel_named(name));
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return enter(__func__, [&] { out(function) = reinterpret_cast<CUfunction>(kernel); });
}

// These load a kernel's code on a real card. Here they can only be made to fail.
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int) {
  return enter(__func__, [&] { require(function != nullptr, CUDA_ERROR_INVALID_HANDLE); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t) {
  return enter(__func__, [&] {
    require(function != nullptr && threads > 0);
    out(blocks) = threads_per_multiprocessor / threads;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream handle, void**, void**) {
  return enter(__func__, [&] {
    require(function != nullptr, CUDA_ERROR_INVALID_HANDLE);
    require(std::min({grid_x, grid_y, grid_z, block_x, block_y, block_z}) > 0);
    require(std::uint64_t{block_x} * block_y * block_z <= 1024);
    const auto stream = working_stream(handle);
    Context& context = context_of(*stream)->root();
    const std::string& name = *reinterpret_cast<const std::string*>(function);
    if (name == "big_stack") resize_or_refuse(context.kernel_stack, machine().settings.big_stack);
    Step step{Work::device};
    if (name == "fault") {
      step.action = [victim = context.weak_from_this()] {
        if (const auto alive = victim.lock()) alive->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
      };
    }
    submit(*stream, {CU_GRAPH_NODE_TYPE_KERNEL, std::move(step)});
  });
}

void* cudasim_kernel(const char* name) {
  const std::lock_guard held(machine().lock);
  return name == nullptr ? nullptr : kernel_named(name);
}

}  // extern "C"
}  // namespace cudapool::sim
