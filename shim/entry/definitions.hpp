// Finds the function that a caller of one of the exports would have reached without this library.
// That is the CUDA library's own, or the hook of another library that defines the name.
#pragma once

namespace cudapool {

// `name` is a constant of this library. Null if no module defines it, and no runtime that does can
// be loaded. For the driver's own function it gives the hook.
void* next_definition(const char* name, const void* caller) noexcept;

// The same for any string, with no runtime loaded for it and nothing remembered.
void* find_next_definition(const char* name, const void* caller) noexcept;

}  // namespace cudapool
