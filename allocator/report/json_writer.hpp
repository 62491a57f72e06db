// Writes any type that has a json_fields list. Heavy: include it from few source files.
#pragma once

#include <nlohmann/json.hpp>

#include "allocator/report/json_fields.hpp"

namespace cudapool {

class JsonWriter {
 public:
  using Json = nlohmann::ordered_json;

  // Pure ASCII, with U+FFFD in place of invalid UTF-8, so it is also safe on a terminal.
  template <class Value>
  static std::string text(Value value) {
    return encode(value).dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
  }

  void operator()(const char* key, auto& member) { object_[key] = encode(member); }
  void required(const char* key, auto& member) { (*this)(key, member); }
  void derived(const char* key, auto value) { (*this)(key, value); }

 private:
  static Json encode(Kind kind) { return std::string(name_of(kind)); }

  template <class Value>
  static Json encode(std::optional<Value>& value) {
    return value ? encode(*value) : Json();
  }

  template <class Value>
  static Json encode(std::vector<Value>& values) {
    Json array = Json::array();
    for (Value& value : values) array.push_back(encode(value));
    return array;
  }

  template <class Value>
  static Json encode(Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
      return value;
    } else {
      JsonWriter writer;
      json_fields(writer, value);
      return std::move(writer.object_);
    }
  }

  Json object_ = Json::object();
};

}  // namespace cudapool
