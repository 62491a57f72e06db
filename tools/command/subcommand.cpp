#include "tools/command/subcommand.hpp"

#include <charconv>

#include "allocator/options/spelling.hpp"

namespace cudapool {

int parse_positive(const std::string& what, const std::string& text) {
  int number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number <= 0)
    throw UsageError(what + " " + text + " is not valid: expected a whole number above 0");
  return number;
}

std::optional<std::string> Arguments::value(const std::string& flag) const {
  const auto found = flags.find(flag);
  if (found == flags.end()) return {};
  return found->second;
}

std::optional<Bytes> Arguments::size(const std::string& flag) const {
  const auto text = value(flag);
  if (!text) return {};
  if (const auto bytes = parse_size(*text)) return bytes;
  throw UsageError(flag + " " + *text + " is not valid: expected a size such as 0, 64K or 1.5G");
}

std::optional<int> Arguments::positive(const std::string& flag) const {
  const auto text = value(flag);
  if (!text) return {};
  return parse_positive(flag, *text);
}

}  // namespace cudapool
