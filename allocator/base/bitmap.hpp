#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace cudapool {

// A set of numbers below `size` that finds the next one in two steps.
template <unsigned size>
class Bitmap {
 public:
  [[nodiscard]] bool empty() const { return summary_ == 0; }
  [[nodiscard]] bool has(unsigned number) const {
    return (words_[number / word_bits] >> number % word_bits & 1U) != 0;
  }

  void set(unsigned number) {
    words_[number / word_bits] |= Word{1} << number % word_bits;
    summary_ |= Word{1} << number / word_bits;
  }
  void clear(unsigned number) {
    Word& word = words_[number / word_bits];
    word &= ~(Word{1} << number % word_bits);
    summary_ &= ~(Word{word == 0} << number / word_bits);
  }

  // The least member that is at least `number`, or `size`. `number` may be `size`.
  [[nodiscard]] unsigned first_from(unsigned number) const {
    const unsigned index = number / word_bits;
    if (const Word rest = words_[index] >> number % word_bits; rest != 0) {
      return number + std::countr_zero(rest);
    }
    const Word later = summary_ >> (index + 1);
    if (later == 0) return size;
    const unsigned next = index + 1 + std::countr_zero(later);
    return next * word_bits + std::countr_zero(words_[next]);
  }
  // The set must not be empty.
  [[nodiscard]] unsigned last() const {
    const unsigned index = std::bit_width(summary_) - 1;
    return index * word_bits + std::bit_width(words_[index]) - 1;
  }

 private:
  using Word = std::uint64_t;
  static constexpr unsigned word_bits = 64;
  static_assert(size / word_bits + 1 < word_bits);

  Word summary_ = 0;  // a bit for each word that is not 0
  std::array<Word, size / word_bits + 1> words_{};
};

}  // namespace cudapool
