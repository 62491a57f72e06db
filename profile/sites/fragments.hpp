// Matches a name or a path against a list of pieces of text.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace cudapool {

using Fragments = std::initializer_list<std::string_view>;

inline bool starts_with_any(std::string_view text, Fragments prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

inline bool contains_any(std::string_view text, Fragments parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != text.npos; });
}

}  // namespace cudapool
