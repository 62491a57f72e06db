// Loud errors for what pages and spilled blocks can't do.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

// Says that a call has failed and why, the first few times, and gives the error.
CUresult refuse_loudly(std::string_view what, std::string_view why) noexcept;
// The same, for what cudaMalloc memory promises and mapped pages can't do.
CUresult refuse_on_pages(std::string_view what) noexcept;
// For what device memory promises and host pages can't do: says so, and gives the error.
CUresult refuse_on_spill(std::string_view what) noexcept;
// The driver won't turn a copy on the card into one to or from the host, in a graph that is
// instantiated. If anything has spilled, this says so.
void explain_refused_update() noexcept;

}  // namespace cudapool
