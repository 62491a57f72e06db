// Sizes, pointers and times as RMM writes them, and as a spreadsheet writes them back.
// A size or pointer that can't be read, or could be read in two ways, throws BadCell.
#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "allocator/base/address.hpp"

namespace cudapool {

// The message goes on from the cell's name and value: "is not a number".
struct BadCell : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Address read_pointer(std::string_view cell);

class SizeColumn {
 public:
  // `thousands_mark` is ',' or '.' where the file is known to group digits with it.
  explicit SizeColumn(char thousands_mark = 0) : thousands_mark_{thousands_mark} {}

  Bytes read(std::string_view cell);
  // The last cell had an exponent and fewer digits than its value, like 1.23E+11.
  [[nodiscard]] bool maybe_rounded() const { return maybe_rounded_; }

 private:
  Bytes read_marked(std::string_view text);
  Bytes read_scientific(std::string_view mantissa, std::string_view exponent);

  char thousands_mark_;
  bool maybe_rounded_ = false;
};

// Turns times of day, or since 1970, into time since the first row: through midnight, and never
// backwards.
class TimeColumn {
 public:
  // Nothing for a cell that is no such time.
  std::optional<std::chrono::microseconds> read(std::string_view cell);
  // The last cell was earlier than the one before by more than threads can explain.
  [[nodiscard]] bool went_back() const { return went_back_; }

 private:
  std::optional<std::chrono::microseconds> latest_;
  std::chrono::microseconds period_{};
  std::chrono::microseconds elapsed_{};
  bool went_back_ = false;
};

}  // namespace cudapool
