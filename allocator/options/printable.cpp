#include "allocator/options/printable.hpp"

#include <array>

namespace cudapool {
namespace {

bool steers_a_terminal(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_or_reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                                  (code >= 0x2028 && code <= 0x202e) ||
                                  (code >= 0x2066 && code <= 0x2069);
  return control || breaks_or_reorders;
}

// The length in bytes of the first character, or 0 if it is not fit to print.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return steers_a_terminal(lead) ? 0 : 1;
  if (lead < 0xc0 || lead > 0xf4) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;

  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> smallest_of_length{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  const bool valid = code >= smallest_of_length[length] && code <= 0x10ffff && !surrogate;
  return valid && !steers_a_terminal(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, std::size_t width) {
  constexpr std::string_view digits = "0123456789abcdef";
  constexpr std::string_view ellipsis = "...";
  std::string shown;
  std::size_t columns = 0;
  std::size_t room_for_ellipsis = 0;
  while (!text.empty()) {
    if (const std::size_t length = harmless_length(text)) {
      shown += text.substr(0, length);
      text.remove_prefix(length);
      columns += 1;
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      shown += {'\\', 'x', digits[byte >> 4U], digits[byte & 0xfU]};
      text.remove_prefix(1);
      columns += 4;
    }
    if (columns > width) return shown.substr(0, room_for_ellipsis).append(ellipsis);
    if (columns + ellipsis.size() <= width) room_for_ellipsis = shown.size();
  }
  return shown;
}

}  // namespace cudapool
