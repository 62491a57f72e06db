#include "allocator/options/spelling.hpp"

#include <algorithm>

namespace cudapool {
namespace {

constexpr std::string_view unit_letters = "KMGT";

std::optional<Bytes> bytes_per(std::string_view unit) {
  if (is_one_of(unit, {"", "b", "byte", "bytes"})) return 1;
  const std::size_t power = lower_case(unit_letters).find(unit.front());
  if (power == std::string::npos || !is_one_of(unit.substr(1), {"", "b", "i", "ib"})) return {};
  return 1_KiB << (10 * power);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view stray = " \t\r\n\"'";
  const std::size_t first = text.find_first_not_of(stray);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(stray) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), lower_case(text)) != words.end();
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = trimmed(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != &pieces.front()) joined += separator;
    joined += piece;
  }
  return joined;
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  constexpr std::size_t longest_number = 40;
  text = trimmed(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  if (number.empty() || number == "." || number.size() > longest_number) return {};
  if (number.find('.') != number.rfind('.')) return {};

  long double digits = 0;
  long double divisor = 1;
  bool past_point = false;
  for (const char digit : number) {
    if (digit == '.') {
      past_point = true;
      continue;
    }
    digits = digits * 10 + (digit - '0');
    if (past_point) divisor *= 10;
  }
  return Quantity{digits / divisor, lower_case(trimmed(text.substr(number.size())))};
}

std::optional<Bytes> parse_size(std::string_view text) {
  // Far above any card, and low enough that sums and rounding cannot overflow.
  constexpr Bytes largest = Bytes{1} << 60U;
  const auto quantity = parse_quantity(text);
  const auto unit = quantity ? bytes_per(quantity->unit) : std::nullopt;
  if (!quantity || !unit) return {};
  const long double exact = quantity->number * static_cast<long double>(*unit);
  if (exact > static_cast<long double>(largest)) return {};
  const auto bytes = static_cast<Bytes>(exact);
  const bool part_of_a_byte = *unit == 1 && static_cast<long double>(bytes) != exact;
  if (part_of_a_byte) return {};
  return bytes;
}

std::string spell_size(Bytes bytes) {
  std::string unit;
  for (const char letter : unit_letters) {
    if (bytes == 0 || bytes % 1_KiB != 0) break;
    bytes /= 1_KiB;
    unit = letter;
  }
  return std::to_string(bytes) + unit;
}

}  // namespace cudapool
