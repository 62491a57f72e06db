#include "tools/launch/output_print.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "allocator/options/spelling.hpp"

namespace cudapool {
namespace {

bool is_unit_of_time(std::string_view word) {
  if (word.ends_with('.')) word.remove_suffix(1);
  return word.ends_with("/s") || word.ends_with("/sec") || word.starts_with("s/") ||
         word.starts_with("ms/") ||
         is_one_of(word, {"s", "ms", "us", "µs", "ns", "sec", "secs", "seconds", "milliseconds",
                          "min", "minutes"});
}

// 12ms, 12 ms, 40 it/s, 00:12 and time: 12.
bool is_a_time(std::string_view before, std::string_view word, std::string_view next) {
  if (word.front() < '0' || word.front() > '9') return false;
  const std::string_view unit =
      word.substr(std::min(word.find_first_not_of("0123456789."), word.size()));
  const std::string label = lower_case(before);
  return is_unit_of_time(unit.empty() ? next : unit) || (unit.starts_with(':') && unit != ":") ||
         std::ranges::any_of(std::array{"time", "elapsed", "took", "seconds"},
                             [&](const char* part) { return label.find(part) != label.npos; });
}

LinePrint print_of_line(std::string_view text) {
  const std::hash<std::string_view> hash;
  LinePrint line{hash(text), {}};
  std::vector<std::string_view> words = split(text, " \t\r\n,;=()[]{}\"|");
  std::erase(words, ":");
  for (std::size_t at = 0; at < words.size(); ++at) {
    const bool is_time = is_a_time(at != 0 ? words[at - 1] : "", words[at],
                                   at + 1 < words.size() ? words[at + 1] : "");
    line.has_time = line.has_time || is_time;
    line.words.push_back(is_time ? 0 : hash(words[at]));
  }
  return line;
}

// A line, or the next piece of a very long one.
bool read_line(std::FILE* output, std::string& text) {
  constexpr std::size_t longest = 64_KiB;
  text.clear();
  while (text.size() < longest && !text.ends_with('\n')) {
    const int letter = getc_unlocked(output);
    if (letter == EOF) break;
    text += static_cast<char>(letter);
  }
  return !text.empty();
}

// One line, as each run printed it.
using Versions = std::vector<const LinePrint*>;

Versions versions_of(std::size_t line, const std::vector<OutputPrint>& runs) {
  Versions versions;
  versions.reserve(runs.size());
  for (const OutputPrint& run : runs) versions.push_back(&run[line]);
  return versions;
}

Sameness compare_line(const Versions& bare, const Versions& runs) {
  const LinePrint& first = *bare.front();
  const auto is_equal = [&](const LinePrint* line) { return line->whole == first.whole; };
  if (std::ranges::all_of(bare, is_equal)) {
    if (std::ranges::all_of(runs, is_equal)) return Sameness::same;
    if (!first.has_time) return Sameness::different;
  }
  const auto is_as_long = [&](const LinePrint* line) {
    return line->words.size() == first.words.size();
  };
  if (!std::ranges::all_of(bare, is_as_long)) return Sameness::unknown;
  if (!std::ranges::all_of(runs, is_as_long)) return Sameness::different;
  Sameness sameness = Sameness::unknown;
  for (std::size_t word = 0; word < first.words.size(); ++word) {
    const auto agrees = [&](const LinePrint* line) {
      return line->words[word] == first.words[word];
    };
    if (!std::ranges::all_of(bare, agrees)) continue;
    if (!std::ranges::all_of(runs, agrees)) return Sameness::different;
    if (first.words[word] != 0) sameness = Sameness::same_where_steady;
  }
  return sameness;
}

// Lines can't be paired by their place, so each that all bare runs have is sought anywhere.
OutputCheck compare_in_any_order(const std::vector<OutputPrint>& bare,
                                 const std::vector<OutputPrint>& runs) {
  const auto lines_of_each = [](const std::vector<OutputPrint>& outputs) {
    std::vector<std::set<std::vector<std::uint64_t>>> sets(outputs.size());
    for (std::size_t run = 0; run < outputs.size(); ++run) {
      for (const LinePrint& line : outputs[run]) sets[run].insert(line.words);
    }
    return sets;
  };
  const auto bare_lines = lines_of_each(bare);
  const auto other_lines = lines_of_each(runs);
  OutputCheck check;
  for (std::size_t line = 0; line < bare.front().size(); ++line) {
    const auto has_it = [&](const auto& lines) { return lines.contains(bare.front()[line].words); };
    if (!std::ranges::all_of(bare_lines, has_it)) continue;
    if (!std::ranges::all_of(other_lines, has_it)) return {Sameness::different, line + 1};
    check.sameness = Sameness::same_where_steady;
  }
  return check;
}

}  // namespace

OutputPrint print_of(std::FILE* output) {
  // Past this many hashes the rest counts as one line, so any output fits in memory.
  constexpr std::size_t most_hashes = 500'000;
  OutputPrint lines;
  std::rewind(output);
  std::string text;
  for (std::size_t hashes = 0; hashes < most_hashes && read_line(output, text);) {
    hashes += 1 + lines.emplace_back(print_of_line(text)).words.size();
  }
  std::uint64_t rest = 0;
  while (read_line(output, text)) rest = 31 * rest + std::hash<std::string>{}(text);
  if (rest != 0) lines.push_back({rest, {rest}});
  return lines;
}

OutputCheck compare_output(const std::vector<OutputPrint>& bare,
                           const std::vector<OutputPrint>& runs) {
  const std::size_t lines = bare.front().size();
  const auto is_as_long = [&](const OutputPrint& run) { return run.size() == lines; };
  if (!std::ranges::all_of(bare, is_as_long)) return compare_in_any_order(bare, runs);
  std::size_t shared = lines;
  for (const OutputPrint& run : runs) shared = std::min(shared, run.size());
  std::set<Sameness> found;
  for (std::size_t line = 0; line < shared; ++line) {
    const Sameness sameness = compare_line(versions_of(line, bare), versions_of(line, runs));
    if (sameness == Sameness::different) return {sameness, line + 1};
    found.insert(sameness);
  }
  if (!std::ranges::all_of(runs, is_as_long)) return {Sameness::different, shared + 1};
  if (found.empty()) return {};
  return {found.size() == 1 ? *found.begin() : Sameness::same_where_steady};
}

}  // namespace cudapool
