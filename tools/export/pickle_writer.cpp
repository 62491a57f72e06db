#include "tools/export/pickle_writer.hpp"

namespace cudapool {

PickleWriter::PickleWriter(std::ostream& out) : out_{out} { put(PickleOpcode::protocol, 4, 1); }

void PickleWriter::put(PickleOpcode opcode, std::uint64_t argument, unsigned length) {
  out_.put(static_cast<char>(opcode));
  for (unsigned place = 0; place < length; ++place)
    out_.put(static_cast<char>(argument >> (8 * place)));
}

void PickleWriter::number(std::uint64_t value) {
  if (value <= INT32_MAX) return put(PickleOpcode::bin_int, value, 4);
  // The integer is signed, so a top bit needs a ninth byte.
  const bool top_bit = value > INT64_MAX;
  put(PickleOpcode::long1, top_bit ? 9 : 8, 1);
  for (unsigned place = 0; place < 8; ++place) out_.put(static_cast<char>(value >> (8 * place)));
  if (top_bit) out_.put('\0');
}

void PickleWriter::word(const std::string& word) {
  if (const auto known = words_.find(word); known != words_.end()) return recall(known->second);
  put(PickleOpcode::bin_unicode, word.size(), 4);
  out_ << word;
  words_[word] = remember();
}

void PickleWriter::pair_of_zeros() {
  number(0);
  number(0);
  put(PickleOpcode::tuple2);
}

void PickleWriter::field(const std::string& key, std::uint64_t value) {
  word(key);
  number(value);
}

void PickleWriter::field(const std::string& key, const std::string& value) {
  word(key);
  word(value);
}

void PickleWriter::begin_dict() {
  put(PickleOpcode::empty_dict);
  put(PickleOpcode::mark);
}

void PickleWriter::end_dict() { put(PickleOpcode::set_items); }
void PickleWriter::begin_list() { put(PickleOpcode::empty_list); }
void PickleWriter::append() { put(PickleOpcode::append); }
void PickleWriter::stop() { put(PickleOpcode::stop); }

std::uint32_t PickleWriter::remember() {
  put(PickleOpcode::memoize);
  return remembered_++;
}

void PickleWriter::recall(std::uint32_t index) {
  if (index <= UINT8_MAX) return put(PickleOpcode::bin_get, index, 1);
  put(PickleOpcode::long_bin_get, index, 4);
}

}  // namespace cudapool
