// Whether two runs printed the same, without keeping what they printed.
#pragma once

#include <cstdint>
#include <cstdio>
#include <vector>

namespace cudapool {

// Hashes of a line and of its words. All times have one hash, since a faster run prints others.
struct LinePrint {
  std::uint64_t whole = 0;
  std::vector<std::uint64_t> words;
  bool has_time = false;
};
using OutputPrint = std::vector<LinePrint>;

OutputPrint print_of(std::FILE* output);

enum class Sameness {
  same,
  same_where_steady,  // but for times, and words that differ between bare runs too
  different,
  unknown,  // the bare runs printed nothing alike
};

struct OutputCheck {
  Sameness sameness = Sameness::unknown;
  std::size_t line = 0;  // the first that is different, from 1
};

OutputCheck compare_output(const std::vector<OutputPrint>& bare,
                           const std::vector<OutputPrint>& runs);

}  // namespace cudapool
