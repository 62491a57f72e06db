// Finds the CUDA runtime that a caller would have reached without this library.
#pragma once

namespace cudapool {

// `name` is a string literal. Null if the process has no runtime and none can be loaded.
void* real_runtime_function(const char* name, const void* caller) noexcept;

bool is_any_runtime_loaded() noexcept;
bool is_runtime_export(const char* name) noexcept;

}  // namespace cudapool
