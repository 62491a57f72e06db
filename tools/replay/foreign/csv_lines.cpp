#include "tools/replay/foreign/csv_lines.hpp"

#include <algorithm>

namespace cudapool {
namespace {

constexpr int end_of_input = std::char_traits<char>::eof();

std::string_view without_outer(std::string_view text, std::string_view characters) {
  const std::size_t first = text.find_first_not_of(characters);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(characters) + 1 - first);
}

}  // namespace

CsvLines::CsvLines(std::streambuf& input) : input_{input} {
  const int first = input_.sgetc();
  if (first != 0xFF && first != 0xFE) return;
  input_.sbumpc();
  if (input_.sgetc() != (first ^ 1)) return;
  input_.sbumpc();
  encoding_ = first == 0xFF ? Encoding::utf16_little : Encoding::utf16_big;
}

int CsvLines::next_character() {
  const int first = input_.sbumpc();
  if (encoding_ == Encoding::bytes || first == end_of_input) return first;
  const int second = input_.sbumpc();
  if (second == end_of_input) return second;
  const int unit = encoding_ == Encoding::utf16_little ? second << 8 | first : first << 8 | second;
  const bool no_break_space = unit == 0xA0 || unit == 0x202F;
  if (no_break_space) return ' ';
  return unit < 0x80 ? unit : '?';
}

bool CsvLines::next() {
  line_.clear();
  int character = next_character();
  if (after_return_ && character == '\n') character = next_character();
  if (character == end_of_input) return false;
  ++number_;
  for (; character != end_of_input && character != '\n' && character != '\r';
       character = next_character()) {
    if (line_.size() == longest_line) {
      throw LongLine("line " + std::to_string(number_) + ": longer than the limit of " +
                     std::to_string(longest_line) + " characters");
    }
    line_.push_back(static_cast<char>(character));
  }
  ended_ = character != end_of_input;
  after_return_ = character == '\r';
  if (line_.starts_with("\xEF\xBB\xBF")) line_.erase(0, 3);
  return true;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  std::size_t start = 0;
  bool quoted = false;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (at == line.size() || (line[at] == separator && !quoted)) {
      cells.push_back(without_outer(line.substr(start, at - start), " \t\""));
      start = at + 1;
    } else if (line[at] == '"') {
      quoted = !quoted;
    }
  }
}

bool is_word(std::string_view cell, std::string_view word) {
  return std::equal(cell.begin(), cell.end(), word.begin(), word.end(), [](char have, char want) {
    return (have >= 'A' && have <= 'Z' ? have - 'A' + 'a' : have) == want;
  });
}

}  // namespace cudapool
