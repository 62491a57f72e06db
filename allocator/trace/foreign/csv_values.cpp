#include "allocator/trace/foreign/csv_values.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "allocator/trace/foreign/csv_lines.hpp"

namespace cudapool {
namespace {

using std::chrono::microseconds;
constexpr std::size_t nowhere = std::string_view::npos;

std::optional<std::uint64_t> digits_value(std::string_view text, int base = 10) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

Bytes whole_bytes(std::string_view digits) {
  if (const auto value = digits_value(digits)) return *value;
  throw BadCell("is not a whole number of bytes");
}

// Spaces, no-break spaces in UTF-8 or Latin-1, and apostrophes only ever group digits.
std::string without_digit_spacing(std::string_view cell) {
  std::string text{cell};
  for (const std::string_view space : {"\xE2\x80\xAF", "\xC2\xA0", "\xA0", " ", "'"}) {
    for (std::size_t at = text.find(space); at != nowhere; at = text.find(space, at))
      text.erase(at, space.size());
  }
  return text;
}

// The digits of 1,234,567, or nothing if the marks are not at every third place.
std::optional<std::string> ungrouped(std::string_view text, char mark) {
  if (text.size() % 4 == 0 || text.front() == '0') return std::nullopt;
  std::string digits;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if ((text[at] == mark) != ((text.size() - at) % 4 == 0)) return std::nullopt;
    if (text[at] != mark) digits.push_back(text[at]);
  }
  return digits;
}

struct ClockReading {
  microseconds time{};
  microseconds period{};  // after which the clock starts again
};

[[noreturn]] void refuse_time() { throw BadCell("is not a time like 13:05:59.123456"); }

std::int64_t clock_part(std::string_view text, std::uint64_t most) {
  const auto value = digits_value(text);
  if (!value || *value > most) refuse_time();
  return static_cast<std::int64_t>(*value);
}

ClockReading read_clock(std::string_view text) {
  using namespace std::chrono_literals;
  const std::string_view suffix = text.substr(text.size() - std::min<std::size_t>(3, text.size()));
  const bool afternoon = is_word(suffix, " pm");
  const bool twelve_hours = afternoon || is_word(suffix, " am");
  if (twelve_hours) text.remove_suffix(suffix.size());
  text.remove_prefix(text.find_last_of(" T") + 1);  // a date that a spreadsheet added

  ClockReading reading{.period = 24h};
  const std::size_t point = text.find_first_of(".,");
  if (point != nowhere) {
    std::string fraction{text.substr(point + 1)};
    fraction.resize(6, '0');
    reading.time = microseconds{clock_part(fraction, 999'999)};
    text = text.substr(0, point);
  }
  const std::size_t first = text.find(':');
  const std::size_t last = text.rfind(':');
  if (first == nowhere || (first == last && point == nowhere)) refuse_time();
  reading.time += 1s * clock_part(text.substr(last + 1), 60);
  if (first == last) {  // Excel saves these times as 05:59.1
    reading.time += 1min * clock_part(text.substr(0, first), 59);
    reading.period = 1h;
    return reading;
  }
  const std::int64_t hour = clock_part(text.substr(0, first), 23);
  reading.time += 1min * clock_part(text.substr(first + 1, last - first - 1), 59);
  reading.time += 1h * (twelve_hours ? hour % 12 + (afternoon ? 12 : 0) : hour);
  return reading;
}

}  // namespace

Address read_pointer(std::string_view cell) {
  if (is_word(cell, "(nil)")) return {};
  const auto value =
      is_word(cell.substr(0, 2), "0x") ? digits_value(cell.substr(2), 16) : digits_value(cell);
  if (!value) throw BadCell("is not an address like 0x7f0bba800000");
  return Address{*value};
}

Bytes SizeColumn::read(std::string_view cell) {
  maybe_rounded_ = false;
  if (const auto plain = digits_value(cell)) return *plain;
  const std::string spaceless = without_digit_spacing(cell);
  const std::string_view text = spaceless;
  const std::size_t exponent = text.find_first_of("eE");
  if (exponent == nowhere) return read_marked(text);
  return read_scientific(text.substr(0, exponent), text.substr(exponent + 1));
}

Bytes SizeColumn::read_marked(std::string_view text) {
  const std::size_t last = text.find_last_of(".,");
  if (last == nowhere) return whole_bytes(text);
  const char mark = text[last];
  const bool zeros_follow = text.find_first_not_of('0', last + 1) == nowhere;
  if (const auto digits = ungrouped(text, mark); digits && digits_value(*digits)) {
    if (zeros_follow && text.find(mark) == last && mark != thousands_mark_)
      throw BadCell("may have decimals or a thousands mark; save the column as plain digits");
    thousands_mark_ = mark;
    return whole_bytes(*digits);
  }
  if (!zeros_follow || last == 0) return whole_bytes(text);
  const std::string_view whole = text.substr(0, last);
  return whole_bytes(ungrouped(whole, mark == '.' ? ',' : '.').value_or(std::string{whole}));
}

Bytes SizeColumn::read_scientific(std::string_view mantissa, std::string_view exponent) {
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  const std::size_t point = std::min(mantissa.find_first_of(".,"), mantissa.size());
  const std::size_t length = point + std::min<Bytes>(whole_bytes(exponent), 20);
  std::string digits{mantissa};
  digits.erase(point, 1);
  if (digits.empty() || digits.find_first_not_of('0', length) != nowhere)
    throw BadCell("is not a whole number of bytes");
  maybe_rounded_ = digits.size() < length;
  digits.resize(length, '0');
  return whole_bytes(digits);
}

microseconds TimeColumn::read(std::string_view cell) {
  const ClockReading now = read_clock(cell);
  microseconds step = now.time - latest_.value_or(now.time);
  if (step < -now.period / 2) step += now.period;
  // A thread's row from just before midnight can follow another's from just after.
  if (step > now.period - std::chrono::seconds{1}) step -= now.period;
  went_back_ = step < -std::chrono::seconds{1};
  if (step.count() >= 0 || went_back_) latest_ = now.time;
  elapsed_ += std::max(step, microseconds{});
  return elapsed_;
}

}  // namespace cudapool
