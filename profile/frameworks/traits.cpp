#include "profile/frameworks/traits.hpp"

#include <algorithm>

#include "allocator/options/environment.hpp"
#include "allocator/options/spelling.hpp"
#include "profile/sites/folding.hpp"

namespace cudapool {
namespace {

bool jax_caches(char** environment) {
  const auto allocator = find_variable(environment, "XLA_PYTHON_CLIENT_ALLOCATOR");
  return allocator != "platform" && allocator != "cuda_async";
}

bool jax_takes_all_at_once(char** environment) {
  const std::string setting =
      lower_case(find_variable(environment, "XLA_PYTHON_CLIENT_PREALLOCATE").value_or(""));
  return setting != "false" && setting != "0" &&
         find_variable(environment, "XLA_PYTHON_CLIENT_ALLOCATOR") != "platform";
}

}  // namespace

bool pytorch_caches(char** environment) {
  // This backend hands every tensor to CUDA, and ignores the switch.
  for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    const auto settings = find_variable(environment, name).value_or("");
    if (settings.find("cudaMallocAsync") != std::string::npos) return false;
  }
  return find_variable(environment, "PYTORCH_NO_CUDA_MEMORY_CACHING").value_or("0") == "0";
}

std::string_view cache_switch_of(std::string_view framework) {
  if (framework == "PyTorch") return "PYTORCH_NO_CUDA_MEMORY_CACHING=1";
  if (framework == "CuPy") {
    return "cupy.cuda.set_allocator(None) with cupy.cuda.set_pinned_memory_allocator(None)";
  }
  // Its platform allocator maps memory with cuMemCreate, which never reaches the pool.
  if (framework == "JAX") {
    return "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async with XLA_PYTHON_CLIENT_PREALLOCATE=false";
  }
  if (framework == "Numba") return "NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT=0";
  return {};
}

FrameworkCaches::FrameworkCaches(char** environment)
    : pytorch_{pytorch_caches(environment)},
      jax_{jax_caches(environment)},
      jax_preallocates_{jax_takes_all_at_once(environment)},
      numba_{find_variable(environment, "NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT") != "0"} {}

std::string_view FrameworkCaches::owner_of(const std::vector<Frame>& frames,
                                           bool numba_is_loaded) const {
  const auto caller = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return !is_system_module(frame.module);
  });
  if (caller == frames.end()) return {};
  const auto is_in = [&](std::string_view part) {
    return caller->module.find(part) != std::string::npos;
  };
  if (pytorch_ && is_in("libc10_cuda")) return "PyTorch";
  // Its pinned memory is always cached.
  if (is_in("libtorch_cuda.so")) return "PyTorch";
  if (is_in("/cupy_backends/") || is_in("/cupy/cuda/")) return "CuPy";
  if (jax_ && (is_in("xla_cuda_plugin") || is_in("/jaxlib/"))) return "JAX";
  const bool from_python = is_in("libffi") || is_in("/_ctypes") || is_in("/cuda/bindings/");
  return numba_ && numba_is_loaded && from_python ? "Numba" : "";
}

}  // namespace cudapool
