// Python's pickle format, read as plain data. Nothing in the file is imported, called or run:
// the opcodes that would do so are refused.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

enum class PickleOpcode : std::uint8_t {
  mark = '(',
  stop = '.',
  empty_tuple = ')',
  bin_float = 'G',
  bin_int = 'J',
  bin_int1 = 'K',
  bin_int2 = 'M',
  none = 'N',
  bin_unicode = 'X',
  empty_list = ']',
  append = 'a',
  appends = 'e',
  bin_get = 'h',
  long_bin_get = 'j',
  bin_put = 'q',
  long_bin_put = 'r',
  set_item = 's',
  tuple = 't',
  set_items = 'u',
  empty_dict = '}',
  protocol = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  new_true = 0x88,
  new_false = 0x89,
  long1 = 0x8a,
  short_bin_unicode = 0x8c,
  memoize = 0x94,
  frame = 0x95,
};

// The values sit in flat tables, so deep or circular data needs no recursion to build or to free.
class Pickle {
 public:
  static constexpr Bytes most_memory = 2_GiB;
  static constexpr Bytes longest_text = 1_MiB;
  static constexpr std::size_t deepest_nesting = 32;
  static constexpr std::size_t most_open_values = 1U << 16U;
  static constexpr std::size_t most_keys = 64;  // in a dict that is searched

  // A tuple is a list. Other is None, a bool, a float, or an integer below 0 or above 61 bits.
  enum class Type : std::uint8_t { other, count, text, list, dict };
  struct Value {
    Type type : 3;
    std::uint64_t payload : 61;  // the count, or a place in a table: equal for the same object
  };

  // Throws std::runtime_error with the offset and the cause.
  explicit Pickle(std::streambuf& input);

  [[nodiscard]] Value root() const { return root_; }
  // Each of these gives nothing for a value of another type.
  [[nodiscard]] static std::optional<std::uint64_t> count(Value value);
  [[nodiscard]] std::string_view text(Value value) const;
  [[nodiscard]] std::span<const Value> items(Value list) const;
  [[nodiscard]] Value member(Value dict, std::string_view key) const;

 private:
  class Machine;

  Value root_{};
  std::vector<std::string> texts_;
  std::vector<std::vector<Value>> containers_;  // in a dict, keys and values take turns
};

}  // namespace cudapool
