// Writes a pickle with only the opcodes that PyTorch's memory viewer knows.
#pragma once

#include <map>
#include <ostream>

#include "tools/replay/foreign/pickle.hpp"

namespace cudapool {

class PickleWriter {
 public:
  explicit PickleWriter(std::ostream& out);

  void number(std::uint64_t value);
  // Valid UTF-8. Each text is written once, and referred to from then on.
  void word(const std::string& word);
  void pair_of_zeros();

  void field(const std::string& key, std::uint64_t value);
  void field(const std::string& key, const std::string& value);

  // Keys and values take turns in a dict.
  void begin_dict();
  void end_dict();
  void begin_list();
  // After each item: the viewer's stack overflows on a long batch.
  void append();

  // Stores the last value, so that `recall` can repeat it.
  std::uint32_t remember();
  void recall(std::uint32_t index);
  void stop();

 private:
  void put(PickleOpcode opcode, std::uint64_t argument = 0, unsigned length = 0);

  std::ostream& out_;
  std::uint32_t remembered_ = 0;
  std::map<std::string, std::uint32_t> words_;
};

}  // namespace cudapool
