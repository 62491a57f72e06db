// Paths with placeholders: %p, %h, %r, %t, %q{NAME} and %%.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cudapool {

struct PathFacts {
  int pid = 0;
  std::string host;
  std::int64_t start_time = 0;  // seconds since 1970
  std::string start_folder;     // empty if unknown
  char** environment = nullptr;
};

bool is_path_pattern(std::string_view pattern);

// The absolute path that a valid pattern names.
std::string expand_path(std::string_view pattern, const PathFacts& facts);

}  // namespace cudapool
