// Whose code a frame of a Python program is, judged by its path.
#pragma once

#include <string_view>

#include "profile/findings/census.hpp"

namespace cudapool {

// Nearest to the user first.
enum class Origin { user, package, framework, python };

Origin origin_of(std::string_view python_file);
// The interpreter, libffi and ctypes are Python's.
Origin origin_of_module(std::string_view path);

// Whether the frame is a framework's own, and makes, loads or moves a model's weights or its
// optimiser's state.
bool loads_a_model(const Frame& frame);

// Whether the frame is the forward pass of a model, or of one of its layers.
bool runs_a_model(const Frame& frame);

// What a tensor with these frames is likely to be. Unknown if none is Python's.
Role role_of(const std::vector<Frame>& frames);

// The Python frames of the user's code and of packages, less those that only pass a call on.
std::vector<Frame> with_packages(const std::vector<Frame>& frames);

// An executable or a library that holds CPython and nothing else.
bool is_interpreter_module(std::string_view path);

// In a program that has CPython linked into it, whether this source file is CPython's.
bool is_interpreter_source(std::string_view file);

}  // namespace cudapool
