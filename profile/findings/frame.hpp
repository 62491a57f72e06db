// One frame of a call stack, native or Python.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "allocator/heap/block.hpp"

namespace cudapool {

// The number of a call stack. The allocator keeps it with each block that has one.
using SiteId = Tag;

struct Frame {
  std::string function;  // empty if unknown, as is the file
  std::string file;
  int line = 0;
  std::string module;
  std::uint64_t offset = 0;
};

// The module of every Python frame.
constexpr std::string_view python_module = "python";

inline bool is_python(const Frame& frame) { return frame.module == python_module; }
inline bool has_python(const std::vector<Frame>& frames) {
  return std::ranges::any_of(frames, is_python);
}

}  // namespace cudapool
