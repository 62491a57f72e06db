#include "allocator/options/path_pattern.hpp"

#include <chrono>

#include "allocator/options/environment.hpp"
#include "allocator/options/rank.hpp"

namespace cudapool {
namespace {

// 20260131-235959, in UTC: it sorts by time and needs no quoting.
std::string time_stamp(std::int64_t seconds_since_1970) {
  const std::chrono::sys_seconds time{std::chrono::seconds{seconds_since_1970}};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{midnight};
  const std::chrono::hh_mm_ss clock{time - midnight};
  const auto two_digits = [](std::int64_t value) { return std::to_string(100 + value).substr(1); };
  return std::to_string(int{date.year()}) + two_digits(unsigned{date.month()}) +
         two_digits(unsigned{date.day()}) + "-" + two_digits(clock.hours().count()) +
         two_digits(clock.minutes().count()) + two_digits(clock.seconds().count());
}

// `rest` starts after a %, and is moved past the placeholder.
std::optional<std::string> take_placeholder(std::string_view& rest, const PathFacts& facts) {
  if (rest.empty()) return {};
  const char letter = rest.front();
  rest.remove_prefix(1);
  if (letter == '%') return "%";
  if (letter == 'p') return std::to_string(facts.pid);
  if (letter == 'h') return facts.host;
  if (letter == 'r') return std::to_string(find_job_place(facts.environment).rank.value_or(0));
  if (letter == 't') return time_stamp(facts.start_time);

  const std::size_t close = rest.find('}');
  if (letter != 'q' || !rest.starts_with('{') || close == std::string_view::npos || close == 1)
    return {};
  const std::string_view name = rest.substr(1, close - 1);
  rest.remove_prefix(close + 1);
  // With nothing in its place, "%q{JOB}/out" would land in the root folder.
  const std::string_view value = find_variable(facts.environment, name).value_or("");
  return std::string(value.empty() ? "unset" : value);
}

std::optional<std::string> fill_placeholders(std::string_view rest, const PathFacts& facts) {
  std::string path;
  for (std::size_t mark = rest.find('%'); mark != std::string_view::npos; mark = rest.find('%')) {
    path += rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
    const auto value = take_placeholder(rest, facts);
    if (!value) return {};
    path += *value;
  }
  return path.append(rest);
}

}  // namespace

bool is_path_pattern(std::string_view pattern) {
  return fill_placeholders(pattern, {}).has_value();
}

std::string expand_path(std::string_view pattern, const PathFacts& facts) {
  std::string path = fill_placeholders(pattern, facts).value_or(std::string(pattern));
  // A shell expands no ~ after a comma or inside quotes.
  const auto home = find_variable(facts.environment, "HOME");
  if (home && path.starts_with("~/")) path.replace(0, 1, *home);
  if (path.starts_with('/') || facts.start_folder.empty()) return path;
  return facts.start_folder + (facts.start_folder.ends_with('/') ? "" : "/") + path;
}

}  // namespace cudapool
