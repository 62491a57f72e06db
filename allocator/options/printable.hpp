// Text from outside, made harmless for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cudapool {

// Control characters, marks that reorder text and invalid UTF-8 become \xNN. Text of more than
// `width` characters is cut and ends in "...".
std::string printable(std::string_view text, std::size_t width = std::string::npos);

}  // namespace cudapool
