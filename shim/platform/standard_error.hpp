// Messages on the program's stderr. They keep errno and raise no signal, and they are dropped if
// the program has closed stderr or put a file of its own there.
#pragma once

#include <string_view>

namespace cudapool {

// One line, made printable, after "cudapool: ".
void say(std::string_view line) noexcept;

// Whole lines that are printable already, in one write so that processes do not interleave.
void write_to_stderr(std::string_view text) noexcept;

}  // namespace cudapool
