// Traces that other tools wrote. Their blocks replay as cudaMalloc and cudaFree, which is what
// those tools call once their own pool is off.
#pragma once

#include <streambuf>

#include "trace/reader.hpp"

namespace cudapool {

inline constexpr Bytes largest_foreign_block = Bytes{1} << 48U;

// Tells the format by the content. Throws std::runtime_error with the place and the cause.
std::unique_ptr<TraceReader> open_foreign_trace(std::unique_ptr<std::streambuf> input);

// By a file's first bytes, whatever follows them.
bool starts_like_foreign_trace(std::string_view start);
bool starts_like_snapshot(std::string_view start);

// `size` is that of the input, or 0 for a pipe.
std::unique_ptr<TraceReader> open_rmm_log(std::unique_ptr<std::streambuf> input, Bytes size);
std::unique_ptr<TraceReader> open_torch_snapshot(std::streambuf& input, Bytes size);

}  // namespace cudapool
