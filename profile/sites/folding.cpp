#include "profile/sites/folding.hpp"

#include <algorithm>

#include "profile/findings/site_names.hpp"
#include "profile/sites/fragments.hpp"
#include "profile/sites/python_code.hpp"

namespace cudapool {
namespace {

// By its whole name, because programs call their own wrappers cudaMallocChecked and the like.
bool is_runtime_call(const Frame& frame) {
  if (is_python(frame)) return false;
  std::string name = bare_function(frame.function);
  if (name.ends_with("_ptsz")) name.erase(name.rfind('_'));
  const Fragments calls{"cudaMalloc",
                        "cudaMallocPitch",
                        "cudaMalloc3D",
                        "cudaMallocHost",
                        "cudaMallocManaged",
                        "cudaMallocAsync",
                        "cudaHostAlloc",
                        "cudaFree",
                        "cudaMallocFromPoolAsync",
                        "cudaFreeHost",
                        "cudaFreeAsync",
                        "cudaMallocArray",
                        "cudaMalloc3DArray",
                        "cudaMallocMipmappedArray",
                        "cudaStreamCreate",
                        "cudaStreamCreateWithFlags",
                        "cudaStreamCreateWithPriority",
                        "cudaGraphInstantiate",
                        "cudaGraphInstantiateWithFlags",
                        "cudaGraphInstantiateWithParams",
                        "cudaGraphLaunch",
                        "cudaGraphUpload",
                        "cudaGraphAddKernelNode",
                        "cudaLibraryLoadData",
                        "cudaLibraryLoadFromFile",
                        "cudaLaunchKernel",
                        "cudaLaunchKernelExC",
                        "__cudaLaunchKernel",
                        "__cudaLaunchKernel_helper",
                        "__cudaGetKernel",
                        "cudaLaunchCooperativeKernel",
                        "cudaFuncGetAttributes",
                        "cudaFuncSetAttribute",
                        "cudaMemcpyToSymbol",
                        "cudaGetSymbolAddress",
                        "cudaDeviceSetLimit"};
  return std::find(calls.begin(), calls.end(), name) != calls.end();
}

bool is_library_frame(const Frame& frame) {
  if (is_python(frame)) return false;
  return is_system_module(frame.module) || contains_any(frame.module, {"/libc10", "/libtorch"}) ||
         contains_any(frame.file, {"/include/ATen/", "/include/c10/", "/include/torch/"}) ||
         contains_any(frame.file, {"/include/c++/", "/include/cccl/", "/include/thrust/",
                                   "/include/cub/", "/include/cuda/", "/cuda_runtime.h"}) ||
         starts_with_any(
             bare_function(frame.function),
             {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "cudart::",
              "libcudart_static_", "__cudart", "__device_stub_", "__wrapper__device_stub_"});
}

using FrameIterator = std::vector<Frame>::const_iterator;

bool has_line(const Frame& frame) { return !frame.file.empty(); }

// The end of the frames from `first` on that only somebody else could read.
FrameIterator end_of_foreign_code(FrameIterator first, FrameIterator end) {
  const auto is_vendors = [](const Frame& frame) { return is_vendor_module(frame.module); };
  if (is_vendors(*first)) return std::find_if_not(first, end, is_vendors);

  // Code with no lines that is called from code with lines was built by another hand, if it is a
  // stripped library or a vendor's static one.
  const auto caller = std::find_if(first, end, [&](const Frame& frame) {
    return has_line(frame) || frame.module != first->module;
  });
  if (caller - first < 2 || caller == end || !has_line(*caller)) return first;
  const bool is_stripped =
      caller->module != first->module &&
      std::any_of(first, caller, [](const Frame& frame) { return frame.function.empty(); });
  const bool is_static = starts_with_any(
      (caller - 1)->function,
      {"cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "cutensor", "nccl"});
  return is_stripped || is_static ? caller : first;
}

std::vector<Frame> with_entry_points(const std::vector<Frame>& frames) {
  std::vector<Frame> kept;
  for (auto frame = frames.begin(); frame != frames.end();) {
    const auto caller = end_of_foreign_code(frame, frames.end());
    if (caller == frame) {
      kept.push_back(*frame++);
    } else {
      kept.push_back({(caller - 1)->function, "", 0, (caller - 1)->module, 0});
      frame = caller;
    }
  }
  return kept;
}

// Of the Python frames, those stay that are nearest to the user: in an installed program, its own.
std::vector<Frame> without_pythons_libraries(std::vector<Frame> frames) {
  std::optional<Origin> nearest;
  for (const Frame& frame : frames) {
    if (is_python(frame))
      nearest = std::min(nearest.value_or(Origin::python), origin_of(frame.file));
  }
  if (!nearest) return frames;
  // An interpreter that is linked into a program shares its module with the program's own code.
  const auto evaluator = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return !is_python(frame) && frame.function.starts_with("_PyEval_");
  });
  const std::string host = evaluator != frames.end() ? evaluator->module : "";
  std::erase_if(frames, [&](const Frame& frame) {
    if (is_python(frame)) return origin_of(frame.file) != *nearest;
    return is_hidden_by_python(frame.module) ||
           (frame.module == host && (!has_line(frame) || is_interpreter_source(frame.file)));
  });
  return frames;
}

// The first frame that has a line is kept, however deep it lies.
std::vector<Frame> shortened(std::vector<Frame> frames) {
  constexpr std::ptrdiff_t most_frames = 16;
  constexpr std::ptrdiff_t most_before_a_line = 12;
  const auto line = std::find_if(frames.begin(), frames.end(), has_line);
  if (line != frames.end() && line - frames.begin() > most_before_a_line) {
    frames.erase(frames.begin() + most_before_a_line - 1, line - 1);
  }
  frames.resize(std::min<std::size_t>(frames.size(), most_frames));
  return frames;
}

bool pattern_occurs_in(std::string_view text, std::string_view pattern) {
  while (!pattern.empty()) {
    const std::string_view piece = pattern.substr(0, pattern.find('*'));
    const std::size_t at = text.find(piece);
    if (at == text.npos) return false;
    text.remove_prefix(at + piece.size());
    pattern.remove_prefix(std::min(piece.size() + 1, pattern.size()));
  }
  return true;
}

bool frame_matches(const Frame& frame, const std::string& pattern) {
  // A line number matches whole: a.cu:8 is not a.cu:88.
  const std::size_t last = pattern.find_last_not_of("0123456789");
  if (last != pattern.npos && last + 1 < pattern.size() && pattern[last] == ':') {
    return pattern_occurs_in(frame.file + ":" + std::to_string(frame.line) + "\n", pattern + "\n");
  }
  return pattern_occurs_in(frame.function, pattern) || pattern_occurs_in(frame.file, pattern) ||
         pattern_occurs_in(frame.module, pattern);
}

}  // namespace

bool is_system_module(std::string_view path) {
  return starts_with_any(path.substr(path.rfind('/') + 1),
                         {"libcudart.", "libcudart-", "libcuda.so", "libc.so", "libc-2.",
                          "libpthread", "libstdc++", "ld-linux", "libasan.", "libtsan."});
}

bool is_vendor_module(std::string_view path) {
  return starts_with_any(
      path.substr(path.rfind('/') + 1),
      {"libcublas", "libcudnn",    "libcudss",    "libcufft",      "libcufile",   "libcupti",
       "libcurand", "libcusolver", "libcusparse", "libcustatevec", "libcutensor", "libnccl",
       "libnpp",    "libnvblas",   "libnvcomp",   "libnvcuvid",    "libnvidia-",  "libnvinfer",
       "libnvjpeg", "libnvoptix",  "libnvshmem"});
}

bool is_hidden_by_python(std::string_view module) {
  return !is_vendor_module(module) && origin_of_module(module) != Origin::user;
}

bool lacks_only_lines(const std::vector<Frame>& frames) {
  const auto own = std::find_if(frames.begin(), frames.end(), [](const Frame& frame) {
    return !is_vendor_module(frame.module) && !is_system_module(frame.module);
  });
  if (own == frames.end() || is_python(*own)) return false;
  if (std::any_of(frames.begin(), std::find_if(own, frames.end(), is_python), has_line))
    return false;
  // Nobody rebuilds an interpreter, or what a package manager installed.
  const std::string_view path = own->module;
  return !starts_with_any(path, {"/usr/lib", "/usr/bin/", "/lib/", "/lib64/"}) &&
         !contains_any(path, {"/site-packages/", "/dist-packages/", "/lib-dynload/"}) &&
         !starts_with_any(path.substr(path.rfind('/') + 1), {"python", "libpython", "libffi"});
}

std::vector<Frame> folded(const std::vector<Frame>& frames) {
  // Whatever a runtime call has called is the runtime's, however its symbols are named.
  const auto after_call = std::find_if(frames.rbegin(), frames.rend(), is_runtime_call).base();
  std::vector<Frame> own;
  for (auto frame = after_call; frame != frames.end(); ++frame) {
    if (!is_library_frame(*frame)) own.push_back(*frame);
    if (frame->function == "main" && !is_python(*frame)) break;
  }
  return shortened(own.empty() ? frames : with_entry_points(without_pythons_libraries(own)));
}

bool is_suppressed(const std::vector<Frame>& frames, const std::vector<std::string>& patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return std::any_of(frames.begin(), frames.end(),
                       [&](const Frame& frame) { return frame_matches(frame, pattern); });
  });
}

}  // namespace cudapool
