// Reads the traces that CUDAPOOL_TRACE writes.
#pragma once

#include <streambuf>

#include "trace/reader.hpp"

namespace cudapool {

bool is_own_trace(std::string_view start);
// The stream can seek. The process's settings are known on return. Throws std::runtime_error.
std::unique_ptr<TraceReader> read_own_trace(std::unique_ptr<std::streambuf> file);

}  // namespace cudapool
