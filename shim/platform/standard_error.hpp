// Messages on the program's stderr. They keep errno and raise no signal, and they are dropped if
// the program has closed stderr or put a file of its own there.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cudapool {

// This process's rank in a parallel job.
std::optional<int> own_rank();
// "cudapool: ", the text, and the rank if there is one.
std::string message_line(std::string_view text);

// One such line, made printable.
void say(std::string_view line) noexcept;

// Whole lines that are printable already, in one write so that processes do not interleave.
void write_to_stderr(std::string_view text) noexcept;

}  // namespace cudapool
