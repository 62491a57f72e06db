// Modules, libraries and kernels. No image is read: every name exists, and all code is one size.
#include "test/sim/driver/resources.hpp"

#include <unistd.h>

#include <atomic>
#include <thread>

#include "test/sim/cudasim.h"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/overheads.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

constexpr std::uint64_t code_bytes = page_bytes;
// The id of the library that holds the kernels which the runtime launches.
constexpr std::uint64_t programs_library = UINT64_MAX;

void* add_resource(Context& context, std::uint64_t bytes) {
  const auto resource = std::make_shared<Resource>(context.weak_from_this(), context.device.memory);
  if (bytes != 0 && bytes <= largest_small_block) {
    resource->small_memory = take_overhead(context.device, round_up(bytes, block_alignment));
  }
  if (!resource->small_memory) resize_or_refuse(resource->memory, bytes);
  return machine().resources.add(resource);
}

void load_module(CUmodule* handle, const void* image) {
  require(handle != nullptr && image != nullptr);
  *handle = static_cast<CUmodule>(create_resource(code_bytes));
}

// Loads the library's code into the context, unless it is there.
void* module_of(std::uint64_t library, Context& context) {
  if (const auto found = context.libraries.find(library); found != context.libraries.end()) {
    return found->second;
  }
  const auto& open = machine().libraries.all();
  const auto is_it = [&](const auto& entry) { return entry.second->id == library; };
  require(library == programs_library || std::any_of(open.begin(), open.end(), is_it),
          CUDA_ERROR_INVALID_HANDLE);
  void* module = add_resource(context, machine().settings.overheads ? code_bytes : 0);
  machine().resources.at(module)->library = library;
  return context.libraries[library] = module;
}

const Kernel& loaded_kernel(void* handle, Context& context) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
  const auto& kernel = *static_cast<const Kernel*>(handle);
  if (kernel.library != 0) module_of(kernel.library, context.root());
  return kernel;
}

void* kernel_named(const char* name, std::uint64_t library) {
  require(name != nullptr);
  return const_cast<Kernel*>(&*machine().kernels.insert({library, name}).first);
}

}  // namespace

void* create_resource(std::uint64_t bytes) { return add_resource(*working_context(), bytes); }

extern "C" {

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
  return enter(__func__, [&] {
    require(machine().resources.at(handle)->library == 0, CUDA_ERROR_NOT_PERMITTED);
    machine().resources.remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return enter(__func__, [&] {
    machine().resources.at(handle);
    out(function) = static_cast<CUfunction>(kernel_named(name, 0));
  });
}

CUresult cuLibraryLoadData(CUlibrary* handle, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return enter(__func__, [&] {
    require(handle != nullptr && image != nullptr);
    *handle = machine().libraries.add(std::make_shared<Library>(Library{machine().next_id()}));
  });
}

CUresult cuLibraryUnload(CUlibrary handle) {
  return enter(__func__, [&] {
    Machine& sim = machine();
    const std::uint64_t id = sim.libraries.at(handle)->id;
    sim.resources.remove_if([&](const Resource& resource) { return resource.library == id; });
    for (const auto& [key, context] : sim.contexts.all()) context->libraries.erase(id);
    sim.libraries.remove(handle);
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  return enter(__func__, [&] {
    out(kernel) = static_cast<CUkernel>(kernel_named(name, machine().libraries.at(handle)->id));
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary handle) {
  return enter(__func__, [&] {
    require(module != nullptr);
    const std::uint64_t id = machine().libraries.at(handle)->id;
    *module = static_cast<CUmodule>(module_of(id, working_context()->root()));
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return enter(__func__, [&] {
    require(function != nullptr);
    loaded_kernel(kernel, *working_context());
    *function = reinterpret_cast<CUfunction>(kernel);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int) {
  return enter(__func__, [&] { loaded_kernel(function, *working_context()); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t) {
  return enter(__func__, [&] {
    require(function != nullptr && threads > 0);
    loaded_kernel(function, *working_context());
    out(blocks) = threads_per_multiprocessor / threads;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream handle, void** arguments, void**) {
  return enter(__func__, [&] {
    require(function != nullptr, CUDA_ERROR_INVALID_HANDLE);
    require(std::min({grid_x, grid_y, grid_z, block_x, block_y, block_z}) > 0);
    require(std::uint64_t{block_x} * block_y * block_z <= 1024);
    const auto stream = working_stream(handle);
    Context& context = context_of(*stream)->root();
    const std::string& name = loaded_kernel(function, context).name;
    if (name == "big_stack") resize_or_refuse(context.kernel_stack, machine().settings.big_stack);
    Step step{Work::device, {}, {context.occupied}};
    if (name == "peek") {
      step.action = [to = *static_cast<int**>(arguments[0]),
                     from = *static_cast<int**>(arguments[1])] { *to = *from; };
    }
    if (name == "occupy") {
      const auto spin = [word = *static_cast<std::atomic<int>**>(arguments[0])] {
        while (word->load() == 0) std::this_thread::yield();
      };
      context.occupied = enqueue(*stream, {Work::host, spin});
      return;
    }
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
  return name == nullptr ? nullptr : kernel_named(name, programs_library);
}

}  // extern "C"
}  // namespace cudapool::sim
