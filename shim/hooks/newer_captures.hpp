// Hooks, made on demand, for calls that begin a capture and are newer than the table.
#pragma once

namespace cudapool {

// `function` is what the lookup of such a name gave.
void* hook_newer_capture(void* function) noexcept;

}  // namespace cudapool
