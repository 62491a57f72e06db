#include "allocator/diagnosis/folding.hpp"

#include <algorithm>
#include <initializer_list>

#include "allocator/report/site_names.hpp"

namespace cudapool {
namespace {

using Fragments = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Fragments prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, Fragments parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != text.npos; });
}

// By its whole name, because programs call their own wrappers cudaMallocChecked and the like.
bool is_runtime_call(const Frame& frame) {
  std::string name = bare_function(frame.function);
  if (name.ends_with("_ptsz")) name.erase(name.rfind('_'));
  const Fragments calls{"cudaMalloc",     "cudaMallocPitch",   "cudaMalloc3D",
                        "cudaMallocHost", "cudaMallocManaged", "cudaMallocAsync",
                        "cudaHostAlloc",  "cudaFree",          "cudaMallocFromPoolAsync",
                        "cudaFreeHost",   "cudaFreeAsync"};
  return std::find(calls.begin(), calls.end(), name) != calls.end();
}

bool is_library_frame(const Frame& frame) {
  return is_system_module(frame.module) ||
         contains_any(frame.file, {"/include/c++/", "/include/cccl/", "/include/thrust/",
                                   "/include/cub/", "/include/cuda/", "/cuda_runtime.h"}) ||
         starts_with_any(bare_function(frame.function),
                         {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "cudart::",
                          "libcudart_static_", "__cudart"});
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

std::vector<Frame> folded(const std::vector<Frame>& frames) {
  // Whatever a runtime call has called is the runtime's, however its symbols are named.
  const auto after_call = std::find_if(frames.rbegin(), frames.rend(), is_runtime_call).base();
  std::vector<Frame> own;
  for (auto frame = after_call; frame != frames.end(); ++frame) {
    if (!is_library_frame(*frame)) own.push_back(*frame);
    if (frame->function == "main") break;
  }
  return own.empty() ? frames : own;
}

bool is_suppressed(const std::vector<Frame>& frames, const std::vector<std::string>& patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return std::any_of(frames.begin(), frames.end(),
                       [&](const Frame& frame) { return frame_matches(frame, pattern); });
  });
}

}  // namespace cudapool
