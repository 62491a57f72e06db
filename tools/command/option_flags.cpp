#include "tools/command/option_flags.hpp"

#include <algorithm>

#include "allocator/options/spelling.hpp"
#include "allocator/options/table.hpp"
#include "allocator/options/values.hpp"

namespace cudapool {
namespace {

std::string flag_of(const Option& option) {
  std::string flag = "--" + lower_case(option.name);
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

}  // namespace

std::vector<Flag> with_option_flags(std::vector<Flag> own, const std::vector<std::string>& names) {
  for (const Option& option : option_table()) {
    if (!names.empty() && std::find(names.begin(), names.end(), option.name) == names.end())
      continue;
    if (option.accepted == values::Switch::accepted) {
      own.push_back({flag_of(option), "", std::string(option.meaning)});
      continue;
    }
    std::string help(option.meaning);
    help.append(" Takes ").append(option.accepted).append(". Default: " + option.default_text());
    own.push_back({flag_of(option), "VALUE", help + "."});
  }
  return own;
}

Options options_from_flags(const Arguments& arguments, Options base) {
  for (const Option& option : option_table()) {
    const auto value = arguments.value(flag_of(option));
    if (value && !option.set(*value, base)) {
      throw UsageError(flag_of(option) + " " + *value + " is not valid: expected " +
                       std::string(option.accepted));
    }
  }
  return base;
}

std::map<std::string, std::string> variables_from_flags(const Arguments& arguments) {
  options_from_flags(arguments);
  std::map<std::string, std::string> variables;
  for (const Option& option : option_table()) {
    if (const auto value = arguments.value(flag_of(option))) variables[option.variable()] = *value;
  }
  return variables;
}

}  // namespace cudapool
