#include "tools/replay/foreign/pickle.hpp"

#include <stdexcept>

#include "profile/findings/units.hpp"

namespace cudapool {

// Pickle's stack machine, with only the opcodes that build data.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::streambuf& input) : pickle_{pickle}, input_{input} {}

  Value run() {
    for (;;) {
      opcode_offset_ = offset_;
      const auto opcode = static_cast<PickleOpcode>(byte());
      if (opcode == PickleOpcode::stop) return top();
      step(opcode);
    }
  }

 private:
  void step(PickleOpcode opcode) {
    using enum PickleOpcode;
    // clang-format off
    switch (opcode) {
      case protocol:          return check_protocol(byte());
      case frame:             return skip(8);
      case mark:              return open_mark();
      case none:
      case new_true:
      case new_false:         return push({});
      case bin_float:         return push_float();
      case bin_int1:          return push(Value{Type::count, little_endian(1)});
      case bin_int2:          return push(Value{Type::count, little_endian(2)});
      case bin_int:           return push_signed(4);
      case long1:             return push_signed(byte());
      case short_bin_unicode: return push_text(byte());
      case bin_unicode:       return push_text(little_endian(4));
      case empty_dict:        return push(new_container(Type::dict));
      case empty_list:
      case empty_tuple:       return push(new_container(Type::list));
      case tuple1:            return push_tuple(1);
      case tuple2:            return push_tuple(2);
      case tuple3:            return push_tuple(3);
      case tuple:             return push_tuple(close_mark());
      case append:            return extend(Type::list, 1);
      case appends:           return extend(Type::list, close_mark());
      case set_item:          return extend(Type::dict, 2);
      case set_items:         return extend(Type::dict, close_mark());
      case memoize:           return remember(memo_.size());
      case bin_put:           return remember(byte());
      case long_bin_put:      return remember(little_endian(4));
      case bin_get:           return recall(byte());
      case long_bin_get:      return recall(little_endian(4));
      default:                refuse(static_cast<char>(opcode));
    }
    // clang-format on
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error("pickle, byte " + std::to_string(opcode_offset_) + ": " + cause);
  }

  [[noreturn]] void refuse(char opcode) const {
    // GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, the NEWOBJ, EXT and PERSID families.
    constexpr std::string_view runs_code = "c\x93Rbio\x81\x92\x82\x83\x84PQ";
    if (runs_code.find(opcode) != std::string_view::npos)
      fail("it asks for Python code to be run, which a memory snapshot never does");
    fail("opcode " + std::to_string(static_cast<unsigned char>(opcode)) +
         " does not occur in a memory snapshot");
  }

  void check_protocol(unsigned version) const {
    if (version < 2 || version > 5) fail("protocol " + std::to_string(version) + " is not known");
  }

  void charge(Bytes bytes) {
    memory_ += bytes;
    if (memory_ > most_memory)
      fail("its data takes more than the limit of " + format_bytes(most_memory));
  }

  std::uint8_t byte() {
    const int value = input_.sbumpc();
    if (value == std::char_traits<char>::eof()) fail("the file is cut short");
    ++offset_;
    return static_cast<std::uint8_t>(value);
  }

  void skip(unsigned length) {
    for (; length > 0; --length) byte();
  }

  std::uint64_t little_endian(unsigned length) {
    std::uint64_t value = 0;
    for (unsigned place = 0; place < length; ++place) value |= std::uint64_t{byte()} << (8 * place);
    return value;
  }

  void push(Value value) {
    if (stack_.size() == most_open_values)
      fail("more than the limit of " + format_count(most_open_values) + " values are open at once");
    stack_.push_back(value);
  }

  void push_float() {
    skip(8);
    push({});
  }

  void push_signed(unsigned length) {
    if (length > 8) {
      skip(length);
      return push({});
    }
    const std::uint64_t bits = little_endian(length);
    const bool negative = length > 0 && bits >> (8 * length - 1) != 0;
    push(negative || bits >> 61U != 0 ? Value{} : Value{Type::count, bits});
  }

  void push_text(Bytes length) {
    if (length > longest_text)
      fail("a string is longer than the limit of " + format_bytes(longest_text));
    charge(sizeof(std::string) + length);
    std::string text(length, '\0');
    for (char& character : text) character = static_cast<char>(byte());
    push(Value{Type::text, pickle_.texts_.size()});
    pickle_.texts_.push_back(std::move(text));
  }

  Value new_container(Type type) {
    charge(sizeof(std::vector<Value>));
    pickle_.containers_.emplace_back();
    return Value{type, pickle_.containers_.size() - 1};
  }

  void open_mark() {
    if (marks_.size() == deepest_nesting)
      fail("nested deeper than the limit of " + std::to_string(deepest_nesting));
    marks_.push_back(stack_.size());
  }

  // Returns the number of values since the mark.
  std::size_t close_mark() {
    if (marks_.empty()) fail("a collection ends that never began");
    const std::size_t length = stack_.size() - marks_.back();
    marks_.pop_back();
    return length;
  }

  void require(std::size_t values) const {
    if (stack_.size() < values + (marks_.empty() ? 0 : marks_.back())) fail("a value is missing");
  }

  [[nodiscard]] Value top() const {
    require(1);
    return stack_.back();
  }

  void move_into(Value container, std::size_t length) {
    charge(length * sizeof(Value));
    std::vector<Value>& items = pickle_.containers_[container.payload];
    const auto first = stack_.end() - static_cast<std::ptrdiff_t>(length);
    items.insert(items.end(), first, stack_.end());
    stack_.erase(first, stack_.end());
  }

  void push_tuple(std::size_t length) {
    require(length);
    const Value tuple = new_container(Type::list);
    move_into(tuple, length);
    push(tuple);
  }

  void extend(Type type, std::size_t length) {
    require(length + 1);
    const Value container = stack_[stack_.size() - length - 1];
    if (container.type != type) fail("items are added to a value of another type");
    if (type == Type::dict && length % 2 != 0) fail("a key has no value");
    move_into(container, length);
  }

  // Python numbers its memo in order, so a gap is damage, and must not cost memory.
  void remember(std::uint64_t index) {
    if (index > memo_.size()) fail("the memo is out of order");
    if (index == memo_.size()) {
      charge(sizeof(Value));
      memo_.emplace_back();
    }
    memo_[index] = top();
  }

  void recall(std::uint64_t index) {
    if (index >= memo_.size()) fail("it refers to a value that was never stored");
    push(memo_[index]);
  }

  Pickle& pickle_;
  std::streambuf& input_;
  std::uint64_t offset_ = 0;
  std::uint64_t opcode_offset_ = 0;
  Bytes memory_ = 0;
  std::vector<Value> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value> memo_;
};

Pickle::Pickle(std::streambuf& input) { root_ = Machine{*this, input}.run(); }

std::optional<std::uint64_t> Pickle::count(Value value) {
  if (value.type != Type::count) return std::nullopt;
  return std::uint64_t{value.payload};
}

std::string_view Pickle::text(Value value) const {
  if (value.type != Type::text) return {};
  return texts_[value.payload];
}

std::span<const Pickle::Value> Pickle::items(Value list) const {
  if (list.type != Type::list) return {};
  return containers_[list.payload];
}

Pickle::Value Pickle::member(Value dict, std::string_view key) const {
  if (dict.type != Type::dict) return {};
  const std::vector<Value>& pairs = containers_[dict.payload];
  if (pairs.size() > 2 * most_keys) {
    throw std::runtime_error("a record has more than the limit of " + std::to_string(most_keys) +
                             " keys");
  }
  for (std::size_t at = 0; at < pairs.size(); at += 2) {
    if (text(pairs[at]) == key) return pairs[at + 1];
  }
  return {};
}

}  // namespace cudapool
