// The lines and cells of a table, however a spreadsheet or an editor saved it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

namespace cudapool {

struct LongLine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Takes UTF-8 and UTF-16, and LF, CRLF and CR. UTF-16 is narrowed, as only ASCII has a meaning.
class CsvLines {
 public:
  static constexpr std::size_t longest_line = 4096;

  explicit CsvLines(std::streambuf& input);

  // False at the end. Throws LongLine.
  bool next();
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  // False for a last line with no line end, which may have been cut short.
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  enum class Encoding { bytes, utf16_little, utf16_big };

  int next_character();

  std::streambuf& input_;
  Encoding encoding_ = Encoding::bytes;
  std::string line_;
  std::uint64_t number_ = 0;
  bool ended_ = false;
  bool after_return_ = false;
};

// The cells point into `line`, without their quotes and outer spaces.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

// `word` is in lower case.
bool is_word(std::string_view cell, std::string_view word);

}  // namespace cudapool
