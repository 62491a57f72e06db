// Options read from environment variables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/options/options.hpp"

namespace cudapool {

struct Settings {
  Options options;
  std::vector<std::string> warnings;  // a printable line each, with no "cudapool: " in front
};

// `environment` is laid out as `environ` is, and may be null.
Settings read_settings(char** environment);
std::optional<std::string_view> find_variable(char** environment, std::string_view name);

// "SIZE=0 LIMIT=none ...", fit to print.
std::string describe(const Options& options);

}  // namespace cudapool
