#include "report/json/json.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "profile/run/secrets.hpp"
#include "report/json/json_writer.hpp"

namespace cudapool {
namespace {

class JsonReader {
 public:
  using Json = JsonWriter::Json;

  JsonReader(const Json& json, std::string place) : json_(json), place_(std::move(place)) {}

  void operator()(const char* key, auto& member) const {
    const auto found = json_.find(key);
    if (found != json_.end() && !found->is_null()) JsonReader(*found, place_of(key)).read(member);
  }

  void required(const char* key, auto& member) const {
    const auto found = json_.find(key);
    if (found == json_.end()) throw std::runtime_error(place_of(key) + " is missing");
    JsonReader(*found, place_of(key)).read(member);
  }

  void derived(const char* /*key*/, const auto& /*value*/) const {}

  void read(Kind& kind) const {
    std::string name;
    read(name);
    const auto* const found = std::ranges::find(all_kinds, name, name_of);
    expect(found != all_kinds.end(), "a kind of memory, such as device or async");
    kind = *found;
  }

  template <class Value>
  void read(std::optional<Value>& value) const {
    value = Value{};
    read(*value);
  }

  template <class Value>
  void read(std::vector<Value>& values) const {
    expect(json_.is_array(), "a list");
    for (const Json& element : json_) {
      const JsonReader reader(element, place_ + "[" + std::to_string(values.size()) + "]");
      reader.read(values.emplace_back());
    }
  }

  template <class Value>
  void read(Value& value) const {
    if constexpr (std::is_same_v<Value, bool>) {
      expect(json_.is_boolean(), "true or false");
    } else if constexpr (std::is_same_v<Value, std::string>) {
      expect(json_.is_string(), "a string");
    } else if constexpr (std::is_floating_point_v<Value>) {
      expect(json_.is_number(), "a number");
    } else if constexpr (std::is_integral_v<Value>) {
      expect(holds_integer<Value>(), "a whole number within its range");
    } else {
      expect(json_.is_object(), "an object");
      json_fields(*this, value);
    }
    if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>)
      json_.get_to(value);
  }

 private:
  template <class Integer>
  [[nodiscard]] bool holds_integer() const {
    if (json_.is_number_unsigned()) return std::in_range<Integer>(json_.get<std::uint64_t>());
    return json_.is_number_integer() && std::in_range<Integer>(json_.get<std::int64_t>());
  }

  void expect(bool holds, const char* what) const {
    if (!holds) throw std::runtime_error(place_ + " should be " + what);
  }

  [[nodiscard]] std::string place_of(const char* key) const {
    return place_.empty() ? key : place_ + "." + key;
  }

  const Json& json_;
  std::string place_;
};

// Checked on the text, since the parser copies nested values by recursion, searches an object's
// keys one by one, and takes up to 100 bytes for a value that the text spells in three.
void refuse_costly_shapes(std::string_view text) {
  constexpr std::size_t deepest = 32;
  constexpr std::size_t most_keys = 1000;
  // No report is that dense: but for a million missing ranks, nearly all its values have a key.
  const std::size_t most_values = 1'100'000 + text.size() / 10;
  std::size_t values = 0;
  std::vector<std::size_t> keys_at_depth;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') in_string = !in_string;
    if (!in_string && (letter == ',' || letter == '[' || letter == '{') && ++values > most_values)
      throw std::runtime_error("not a cudapool report: it has too many values for its size");
    if (in_string) {
      if (letter == '\\') ++at;
    } else if (letter == '[' || letter == '{') {
      keys_at_depth.push_back(0);
      if (keys_at_depth.size() > deepest) throw std::runtime_error("nested more than 32 deep");
    } else if (!keys_at_depth.empty()) {
      if (letter == ':' && ++keys_at_depth.back() > most_keys)
        throw std::runtime_error("an object has more than 1000 keys");
      if (letter == ']' || letter == '}') keys_at_depth.pop_back();
    }
  }
}

JsonReader::Json parse_json(std::string_view text) {
  refuse_costly_shapes(text);
  try {
    return JsonReader::Json::parse(text);
  } catch (const JsonReader::Json::exception& error) {
    // The message starts with the parser's own name for the error, in brackets. It may end with a
    // piece of the file, which could be a secret.
    const std::string whole = error.what();
    const std::string message = whole.substr(0, whole.find("; last read"));
    throw std::runtime_error("not valid JSON:" + message.substr(message.find(']') + 1, 160));
  }
}

}  // namespace

std::string to_json(const Report& report) { return JsonWriter::text(report); }

bool starts_like_report(std::string_view start) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto has_key = [&](std::string_view key) {
    for (auto at = start.find(key); at != start.npos; at = start.find(key, at + 1)) {
      const std::size_t next = start.find_first_not_of(blanks, at + key.size());
      if (next != start.npos && start[next] == ':') return true;
    }
    return false;
  };
  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.find_first_not_of(blanks), start.size()));
  return start.starts_with('{') && has_key("\"format\"") && has_key("\"complete\"");
}

Report report_from_json(std::string_view text) {
  const JsonReader::Json json = parse_json(text);
  if (!json.is_object() || !json.contains("format"))
    throw std::runtime_error("not a cudapool report: it has no \"format\"");
  const JsonReader reader(json, "");
  int format = 0;
  reader.required("format", format);
  if (format != report_format) {
    throw std::runtime_error("the report has format " + std::to_string(format) +
                             ", and this version reads format " + std::to_string(report_format));
  }
  Report report;
  reader.read(report);
  report.command = without_secrets(report.command);
  return report;
}

}  // namespace cudapool
