// The memory file in which a running process keeps its latest JSON report, for the command to read.
//
// It starts with a count of the reports published. Report n lies in slot n % 2, as a length and the
// text, and the count moves on only once that is whole. So neither side ever waits, and a writer
// that is killed halfway leaves the report before.
#pragma once

#include <cstdint>

#include "allocator/base/bytes.hpp"

namespace cudapool::live_page {

// The digit changes with the layout.
inline constexpr const char* name = "cudapool-live-1";
// Names the abstract socket on which `cudapool run` waits to be handed each process's page.
inline constexpr const char* launcher_variable = "_CUDAPOOL_LAUNCHER";

using Word = std::uint64_t;

inline constexpr Bytes slot_bytes = 1_MiB;
inline constexpr Bytes longest_text = slot_bytes - sizeof(Word);
inline constexpr Bytes file_bytes = sizeof(Word) + 2 * slot_bytes;

constexpr Bytes slot_offset(Word count) { return sizeof(Word) + count % 2 * slot_bytes; }

}  // namespace cudapool::live_page
