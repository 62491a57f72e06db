// From a whole stack to the lines that its owner wrote.
#pragma once

#include <string_view>

#include "profile/findings/frame.hpp"

namespace cudapool {

// The shared CUDA runtime, the driver, and the C and C++ libraries.
bool is_system_module(std::string_view path);

// cuBLAS, cuDNN, NCCL and their kin.
bool is_vendor_module(std::string_view path);

// A native module that is left out of a stack with Python frames, so its symbols aren't needed.
bool is_hidden_by_python(std::string_view module);

// Leaves out the CUDA runtime, Thrust, CUB, libtorch and the standard library, and what lies beyond
// main. A stack that has nothing else stays as it is. Of a vendor's library only the entry point is
// kept, with an offset of 0, so that all that one call allocates has the same frames.
// Where there are Python frames, Python's own code and installed packages are left out too.
std::vector<Frame> folded(const std::vector<Frame>& frames);

// Whether building the program with -g would give lines to a folded stack's native code.
bool lacks_only_lines(const std::vector<Frame>& frames);

// Whether a pattern occurs in any frame's function, file:line or module. `*` stands for any text.
bool is_suppressed(const std::vector<Frame>& frames, const std::vector<std::string>& patterns);

}  // namespace cudapool
