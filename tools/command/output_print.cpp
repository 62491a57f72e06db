#include "tools/command/output_print.hpp"

#include <algorithm>
#include <cstdlib>

namespace cudapool {

OutputPrint print_of(std::FILE* output) {
  OutputPrint lines;
  std::rewind(output);
  char* line = nullptr;
  std::size_t room = 0;
  for (ssize_t length = 0; (length = getline(&line, &room, output)) > 0;) {
    lines.push_back(std::hash<std::string_view>{}({line, static_cast<std::size_t>(length)}));
  }
  std::free(line);
  return lines;
}

Sameness compare_output(const std::vector<OutputPrint>& bare,
                        const std::vector<OutputPrint>& runs) {
  const OutputPrint& first = bare.front();
  const auto is_as_long = [&](const OutputPrint& run) { return run.size() == first.size(); };
  if (!std::ranges::all_of(bare, is_as_long)) return Sameness::unknown;
  if (!std::ranges::all_of(runs, is_as_long)) return Sameness::different;
  std::size_t steady = 0;
  for (std::size_t line = 0; line < first.size(); ++line) {
    const auto agrees = [&](const OutputPrint& run) { return run[line] == first[line]; };
    if (!std::ranges::all_of(bare, agrees)) continue;
    if (!std::ranges::all_of(runs, agrees)) return Sameness::different;
    ++steady;
  }
  if (steady == 0) return Sameness::unknown;
  return steady == first.size() ? Sameness::same : Sameness::same_where_steady;
}

}  // namespace cudapool
