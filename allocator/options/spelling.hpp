// Words, numbers and sizes as people type them. Nothing here depends on the locale.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

// Without the spaces, quotes and line ends that shells and env files leave around a value.
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
// In any letter case; `words` are in lower case.
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);
// Each piece trimmed, and empty ones left out.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// "1.5 GiB" is 1.5 and "gib".
struct Quantity {
  long double number = 0;
  std::string unit;
};
std::optional<Quantity> parse_quantity(std::string_view text);

// 1073741824, 1024M, 1g, 1GB, 1 GiB, 0.5G: every unit is a power of 1024.
std::optional<Bytes> parse_size(std::string_view text);
// The shortest spelling that parse_size reads back exactly.
std::string spell_size(Bytes bytes);

}  // namespace cudapool
