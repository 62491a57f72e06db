#include "shim/python/code.hpp"

#include <algorithm>
#include <span>

#include "profile/sites/python_code.hpp"

namespace cudapool::python {
namespace {

void append_utf8(std::string& text, char32_t code) {
  // Python keeps each byte of a path that is not UTF-8 as one of these.
  const bool is_raw_byte = code >= 0xdc80 && code <= 0xdcff;
  if (code < 0x80 || is_raw_byte) return text.push_back(static_cast<char>(code & 0xffU));
  const unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80U >> more | code >> 6 * more));
  for (unsigned left = more; left-- > 0;) {
    text.push_back(static_cast<char>(0x80U | (code >> 6 * left & 0x3fU)));
  }
}

using LineTable = std::span<const std::uint8_t>;

// Pairs of bytes: how many bytes of code the entry covers, and how far the line moves.
int line_in_3_10(LineTable table, int line, std::intptr_t instruction) {
  constexpr int no_line = -128;
  std::intptr_t end = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    const int move = table[at + 1] < 128 ? table[at + 1] : table[at + 1] - 256;
    if (move != no_line) line += move;
    end += table[at];
    if (2 * instruction < end) return move != no_line ? line : 0;
  }
  return 0;
}

// Six bits a byte, lowest first. The lowest of all is the sign.
int signed_number(LineTable bytes) {
  unsigned number = 0;
  for (unsigned index = 0; index < std::min<std::size_t>(bytes.size(), 6); ++index) {
    number |= (bytes[index] & 0x3fU) << 6 * index;
    if ((bytes[index] & 0x40U) == 0) break;
  }
  const auto size = static_cast<int>(number >> 1U);
  return (number & 1U) != 0 ? -size : size;
}

// Only an entry's first byte has the top bit. It gives the entry's form, and how many instructions
// it covers. Forms below 10 stay on the line.
int line_from_3_11(LineTable table, int line, std::intptr_t instruction) {
  constexpr int no_line = 15;
  std::intptr_t end = 0;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80U) == 0) continue;
    const int form = table[at] >> 3U & 15;
    if (form >= 10 && form <= 12) line += form - 10;
    if (form == 13 || form == 14) line += signed_number(table.subspan(at + 1));
    end += (table[at] & 7) + 1;
    if (instruction < end) return form != no_line ? line : 0;
  }
  return 0;
}

}  // namespace

std::string text_of(Pointer string, const Layout& layout) {
  constexpr std::size_t most_characters = 1024;
  const auto state =
      field<unsigned>(string, layout.header + string_state) >> layout.string.state_shift;
  const unsigned width = state >> 2U & 7U;
  const bool is_compact = (state & 0x20U) != 0;
  const bool is_ascii = (state & 0x40U) != 0;
  const Pointer characters = is_compact
                                 ? string + (is_ascii ? layout.string.ascii : layout.string.other)
                                 : field(string, layout.string.other);
  std::string text;
  if (characters == nullptr) return text;
  const auto length =
      std::min(field<std::size_t>(string, layout.header + object_length), most_characters);
  for (std::size_t index = 0; index < length; ++index) {
    append_utf8(text, width == 1   ? field<std::uint8_t>(characters, index)
                      : width == 2 ? field<char16_t>(characters, 2 * index)
                                   : field<char32_t>(characters, 4 * index));
  }
  return text;
}

std::optional<Frame> frame_at(const Thread& thread, Position position) {
  const Layout& layout = *thread.layout;
  const Pointer code = position.code;
  if (code == nullptr || field(code, layout.header + object_type) != thread.code_type) return {};
  std::intptr_t instruction = position.instruction;
  if (layout.minor > 10) {
    instruction -= reinterpret_cast<std::intptr_t>(code + layout.code.instructions);
    instruction /= 2;
    // Such a frame is being set up, or is the interpreter's own between a class and its __init__.
    if (instruction < field<int>(code, layout.code.first_traceable)) return {};
  }
  const Pointer bytes = field(code, layout.code.line_table) + layout.header;
  const LineTable table{reinterpret_cast<const std::uint8_t*>(bytes + bytes_data),
                        field<std::size_t>(bytes, object_length)};
  const auto line_in = layout.minor == 10 ? line_in_3_10 : line_from_3_11;
  const int first_line = field<int>(code, layout.code.first_line);
  return Frame{text_of(field(code, layout.code.name), layout),
               text_of(field(code, layout.code.file), layout),
               instruction < 0 ? first_line : line_in(table, first_line, instruction),
               std::string{python_module}};
}

}  // namespace cudapool::python
