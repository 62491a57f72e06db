// Writes any type that has a json_fields list. Heavy: include it from few source files.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "report/json/json_fields.hpp"

namespace cudapool {

class JsonWriter {
 public:
  using Json = nlohmann::ordered_json;

  // Pure ASCII, with U+FFFD in place of invalid UTF-8, so it is also safe on a terminal.
  template <class Value>
  static std::string text(Value value) {
    JsonWriter writer;
    writer.write(value);
    return std::move(writer.text_) + "\n";
  }

  void operator()(const char* key, auto& member) {
    start_item();
    write_scalar(key);
    text_ += ": ";
    write(member);
  }
  void required(const char* key, auto& member) { (*this)(key, member); }
  void derived(const char* key, auto value) { (*this)(key, value); }

 private:
  // Only scalars go through the library. The destructor of its arrays and objects allocates, and
  // so ends the program when the host is out of memory.
  void write_scalar(const Json& value) {
    text_ += value.dump(-1, ' ', true, Json::error_handler_t::replace);
  }

  void start_line() { text_.append("\n").append(2 * depth_, ' '); }

  void start_item() {
    if (!std::exchange(empty_, false)) text_ += ',';
    start_line();
  }

  void enclose(char opening, char closing, const auto& write_items) {
    text_ += opening;
    ++depth_;
    empty_ = true;
    write_items();
    --depth_;
    if (!std::exchange(empty_, false)) start_line();
    text_ += closing;
  }

  void write(Kind kind) { write_scalar(std::string(name_of(kind))); }

  void write(std::map<std::string, std::string>& members) {
    enclose('{', '}', [&] {
      for (auto& member : members) (*this)(member.first.c_str(), member.second);
    });
  }

  template <class Value>
  void write(std::optional<Value>& value) {
    value ? write(*value) : write_scalar(nullptr);
  }

  template <class Value>
  void write(std::vector<Value>& values) {
    enclose('[', ']', [&] {
      for (Value& value : values) {
        start_item();
        write(value);
      }
    });
  }

  template <class Value>
  void write(Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
      write_scalar(value);
    } else {
      enclose('{', '}', [&] { json_fields(*this, value); });
    }
  }

  std::string text_;
  std::size_t depth_ = 0;
  bool empty_ = true;  // The innermost array or object has no item yet.
};

}  // namespace cudapool
