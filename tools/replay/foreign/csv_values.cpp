#include "tools/replay/foreign/csv_values.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "tools/replay/foreign/csv_lines.hpp"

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

// The digits after a decimal mark, in millionths.
std::optional<std::uint64_t> millionths(std::string_view digits) {
  if (digits.find_first_not_of("0123456789") != nowhere) return std::nullopt;
  std::string six{digits};
  six.resize(6, '0');
  return digits_value(six);
}

// Time since 1970, in the unit from seconds to nanoseconds that puts it between 1973 and 5138.
// A smaller number could as well be a spreadsheet's count of days.
std::optional<ClockReading> read_since_1970(std::string_view text) {
  constexpr std::uint64_t least_seconds = 100'000'000;
  constexpr microseconds never{microseconds::max() / 2};
  const std::size_t point = std::min(text.find_first_of(".,"), text.size());
  const auto whole = digits_value(text.substr(0, point));
  const auto fraction = millionths(text.substr(std::min(point + 1, text.size())));
  if (!whole || !fraction || *whole < least_seconds) return std::nullopt;
  std::uint64_t per_second = 1;
  while (*whole / per_second >= 1000 * least_seconds) per_second *= 1000;
  const std::uint64_t rest = (*whole % per_second * 1'000'000 + *fraction) / per_second;
  return ClockReading{microseconds{*whole / per_second * 1'000'000 + rest}, never};
}

std::optional<ClockReading> read_clock(std::string_view text) {
  using namespace std::chrono_literals;
  const std::string_view suffix = text.substr(text.size() - std::min<std::size_t>(3, text.size()));
  const bool afternoon = is_word(suffix, " pm");
  const bool twelve_hours = afternoon || is_word(suffix, " am");
  if (twelve_hours) text.remove_suffix(suffix.size());
  text.remove_prefix(text.find_last_of(" T") + 1);   // a date that a spreadsheet added
  text = text.substr(0, text.find_first_of("Z+-"));  // a time zone

  // Older releases of RMM put a colon before the microseconds.
  const bool all_colons = std::count(text.begin(), text.end(), ':') == 3;
  const std::size_t point = all_colons ? text.rfind(':') : text.find_first_of(".,");
  const auto fraction = millionths(point != nowhere ? text.substr(point + 1) : "");
  text = text.substr(0, point);
  const std::size_t first = text.find(':');
  const std::size_t last = text.rfind(':');
  const bool has_hours = first != last;  // Excel saves these times as 05:59.1
  if (first == nowhere || (!has_hours && point == nowhere)) return std::nullopt;
  const std::size_t minute_start = has_hours ? first + 1 : 0;
  const auto hour = digits_value(has_hours ? text.substr(0, first) : "0");
  const auto minute = digits_value(text.substr(minute_start, last - minute_start));
  const auto second = digits_value(text.substr(last + 1));
  if (!hour || !minute || !second || !fraction) return std::nullopt;
  if (*hour > 23 || *minute > 59 || *second > 60) return std::nullopt;
  const std::uint64_t hours = twelve_hours ? *hour % 12 + (afternoon ? 12 : 0) : *hour;
  return ClockReading{microseconds{((hours * 60 + *minute) * 60 + *second) * 1'000'000 + *fraction},
                      has_hours ? 24h : 1h};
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

std::optional<microseconds> TimeColumn::read(std::string_view cell) {
  const auto reading = cell.find(':') != nowhere ? read_clock(cell) : read_since_1970(cell);
  if (!reading) return std::nullopt;
  const ClockReading now = *reading;
  // Times of two forms have no common origin.
  if (std::exchange(period_, now.period) != now.period) latest_.reset();
  microseconds step = now.time - latest_.value_or(now.time);
  if (step < -now.period / 2) step += now.period;
  // A thread's row from just before midnight can follow another's from just after.
  if (step > now.period - std::chrono::seconds{1}) step -= now.period;
  went_back_ = step < -std::chrono::seconds{1};
  if (step.count() >= 0 || went_back_) latest_ = now.time;
  // Times that swing back and forth must not overflow the sum.
  constexpr microseconds longest = std::chrono::years{100};
  elapsed_ = std::min(elapsed_ + std::max(step, microseconds{}), longest);
  return elapsed_;
}

}  // namespace cudapool
