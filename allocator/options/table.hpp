// Every option, once. The parser, the command's flags and help, and the docs come from this table.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "allocator/options/options.hpp"

namespace cudapool {

inline constexpr std::string_view variable_prefix = "CUDAPOOL_";

struct Option {
  std::string_view name;  // without the prefix
  std::string_view accepted;
  std::string_view meaning;
  bool (*parse)(std::string_view trimmed_text, Options& options);
  std::string (*show)(const Options& options);

  [[nodiscard]] std::string variable() const { return std::string(variable_prefix).append(name); }
  [[nodiscard]] std::string default_text() const { return show(Options{}); }

  // Takes a value as typed; an empty one means the default. A bad one changes nothing.
  [[nodiscard]] bool set(std::string_view text, Options& options) const;
};

std::span<const Option> option_table();

}  // namespace cudapool
