// The command's own output.
#pragma once

#include <cstdio>
#include <string_view>

#include "report/text/text.hpp"

namespace cudapool {

bool is_terminal(std::FILE* stream);
// Colour only on a terminal, and never with NO_COLOR set.
TextStyle style_for(std::FILE* stream);

// Throws if stdout does not take it, so that a full disk is not a success.
void print(std::FILE* stream, std::string_view text);
// One line on stderr, made printable, after "cudapool: ".
void tell(std::string_view line);

}  // namespace cudapool
