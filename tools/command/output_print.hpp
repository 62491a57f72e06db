// Whether two runs printed the same, without keeping what they printed.
#pragma once

#include <cstdio>
#include <string_view>
#include <vector>

namespace cudapool {

// A hash of each line.
using OutputPrint = std::vector<std::size_t>;

OutputPrint print_of(std::FILE* output);

enum class Sameness {
  same,
  same_where_steady,  // but for lines that differ between bare runs too, such as times
  different,
  unknown,  // the bare runs printed nothing alike
};

Sameness compare_output(const std::vector<OutputPrint>& bare, const std::vector<OutputPrint>& runs);

}  // namespace cudapool
