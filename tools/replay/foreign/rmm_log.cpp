// The CSV file of RMM's logging_resource_adaptor:
//   Thread,Time,Action,Pointer,Size,Stream
//   2051,03:44:20.805780,allocate,0x7f0bba800000,4000000,0
#include <algorithm>
#include <array>
#include <ios>
#include <set>
#include <utility>

#include "allocator/options/printable.hpp"
#include "tools/replay/foreign/csv_lines.hpp"
#include "tools/replay/foreign/csv_values.hpp"
#include "tools/replay/foreign/foreign.hpp"

namespace cudapool {
namespace {

std::optional<Action> rmm_action(std::string_view cell) {
  if (is_word(cell, "allocate")) return Action::allocate;
  if (is_word(cell, "free")) return Action::free;
  if (is_word(cell, "allocate failure")) return Action::fail;
  return std::nullopt;
}

// Threads and streams only need telling apart, however they are spelled.
std::uint64_t label_number(std::string_view cell) {
  std::uint64_t number = 0;
  if (is_word(cell, "(nil)") || is_word(cell, "0x0")) return number;
  for (const char character : cell) number = number * 10 + (static_cast<unsigned>(character) - '0');
  return number;
}

class RmmLog final : public TraceReader {
 public:
  RmmLog(std::unique_ptr<std::streambuf> input, Bytes size)
      : input_{std::move(input)}, size_{size}, lines_{*input_} {
    own_facts().format = "RMM log";
    own_facts().gpus[0] = {};
    own_facts().process.complete = true;
    own_facts().has_times = false;
    find_columns();
    sizes_ = SizeColumn{separator_ == ',' ? ',' : '\0'};
    if (!has(time)) own_facts().notes.emplace_back("No Time column: rows are taken as 1 us apart.");
  }

  [[nodiscard]] double share_read() const override {
    const std::streamoff place = input_->pubseekoff(0, std::ios::cur, std::ios::in);
    if (size_ == 0 || place < 0) return 0;
    return std::min(1.0, static_cast<double>(place) / static_cast<double>(size_));
  }

 private:
  enum Column : std::uint8_t { thread, time, action, pointer, size, stream, column_count };
  static constexpr std::array<std::string_view, column_count> names{"thread",  "time", "action",
                                                                    "pointer", "size", "stream"};
  static constexpr std::size_t absent = SIZE_MAX;
  static constexpr std::uint64_t most_title_lines = 100;

  [[nodiscard]] bool has(Column column) const { return places_[column] != absent; }
  [[nodiscard]] std::string_view cell(Column column) const {
    return places_[column] < cells_.size() ? cells_[places_[column]] : std::string_view{};
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error("line " + std::to_string(lines_.number()) + ": " + cause);
  }

  void note_once(const std::string& text) {
    if (noted_.insert(text).second)
      own_facts().notes.push_back("Line " + std::to_string(lines_.number()) + ": " + text);
  }

  void find_columns() {
    while (lines_.number() < most_title_lines && next_title_line()) {
      for (const char separator : {',', ';', '\t'}) {
        separator_ = separator;
        split_cells(lines_.line(), separator_, cells_);
        if (take_header() || take_first_row()) return;
      }
    }
    throw std::runtime_error(
        "not a cudapool trace, a PyTorch snapshot or an RMM log: there is no row like "
        "Thread,Time,Action,Pointer,Size,Stream in its first " +
        std::to_string(most_title_lines) + " lines");
  }

  bool next_title_line() {
    try {
      if (!lines_.next()) return false;
    } catch (const LongLine&) {
      return false;
    }
    if (lines_.number() > 1) return true;
    if (lines_.line().starts_with("PK\x03\x04"))
      throw std::runtime_error("this is a ZIP archive; unpack it, or save the workbook as CSV");
    if (lines_.line().starts_with("\x1f\x8b"))
      throw std::runtime_error("this is compressed with gzip; unpack it first");
    return true;
  }

  bool take_header() {
    int found = 0;
    for (std::size_t column = 0; column < column_count; ++column) {
      const auto named = std::find_if(cells_.begin(), cells_.end(), [&](std::string_view text) {
        return is_word(text, names[column]);
      });
      places_[column] = named == cells_.end() ? absent : named - cells_.begin();
      found += named == cells_.end() ? 0 : 1;
    }
    if (found < 3) return false;
    for (const Column needed : {action, pointer, size}) {
      if (!has(needed)) fail("the header has no " + std::string{names[needed]} + " column");
    }
    width_ = cells_.size();
    return true;
  }

  // The tail of a log has no header.
  bool take_first_row() {
    if (cells_.size() != column_count || !rmm_action(cells_[action])) return false;
    places_ = {thread, time, action, pointer, size, stream};
    width_ = column_count;
    row_waiting_ = true;
    own_facts().process.partial = true;
    note_once("the log starts here, with no header; the columns are taken in RMM's order.");
    return true;
  }

  bool next_row() {
    if (std::exchange(row_waiting_, false)) return true;
    while (lines_.next()) {
      split_cells(lines_.line(), separator_, cells_);
      const bool blank = std::all_of(cells_.begin(), cells_.end(),
                                     [](std::string_view text) { return text.empty(); });
      if (blank || is_word(cell(action), names[action])) continue;
      if (lines_.ended() || cells_.size() >= width_) return true;
      note_once("the log is cut off in this row, which is left out.");
      own_facts().process.complete = false;
      own_facts().process.partial = true;
    }
    return false;
  }

  bool read(Event& event) override {
    if (!next_row()) {
      if (rows_ == 0) fail("the log ends with no rows under its header");
      return false;
    }
    check_width();
    parse(action, [&](std::string_view text) {
      const auto known = rmm_action(text);
      if (!known) throw BadCell("is not allocate, free or allocate failure");
      event.action = *known;
    });
    parse(pointer, [&](std::string_view text) { event.address = read_pointer(text); });
    parse(size, [&](std::string_view text) {
      event.bytes = sizes_.read(text);
      if (event.action != Action::fail && event.bytes > largest_foreign_block)
        throw BadCell("is over the limit of 256 TiB");
    });
    event.time_us = time_of_row();
    ++rows_;
    event.thread = label_number(cell(thread));
    event.stream = label_number(cell(stream));
    if (sizes_.maybe_rounded())
      note_once("a size has an exponent, so a spreadsheet may have rounded it, and later ones.");
    if (times_.went_back())
      note_once("the time goes back. Rows are played in the file's order: were they sorted?");
    return true;
  }

  // The column is optional, so no cell of it refuses the log. A row with no time keeps the last.
  std::int64_t time_of_row() {
    if (const auto elapsed = times_.read(cell(time))) {
      own_facts().has_times = true;
      return elapsed->count();
    }
    if (has(time) && !std::exchange(met_bad_time_, true)) {
      note_once("the time \"" + printable(cell(time), 40) +
                "\" is not like 13:05:59.123456 or 1700000000.123456. Such rows are played in "
                "their order, with no pause.");
    }
    return facts().has_times ? 0 : rows_;
  }

  // Cells in the wrong columns could still be numbers, as with an unquoted 4,000,000.
  void check_width() const {
    std::size_t used = cells_.size();
    while (used > width_ && cells_[used - 1].empty()) --used;
    if (used > width_)
      fail(std::to_string(used) + " cells, but the header has " + std::to_string(width_));
  }

  template <typename Parse>
  void parse(Column column, const Parse& parse_text) const {
    const std::string_view text = cell(column);
    if (text.empty()) fail("the " + std::string{names[column]} + " is missing");
    try {
      parse_text(text);
    } catch (const BadCell& fault) {
      fail("the " + std::string{names[column]} + " \"" + printable(text, 40) + "\" " +
           fault.what());
    }
  }

  std::unique_ptr<std::streambuf> input_;
  Bytes size_;
  CsvLines lines_;
  char separator_ = ',';
  std::array<std::size_t, column_count> places_{};
  std::size_t width_ = 0;
  std::vector<std::string_view> cells_;
  bool row_waiting_ = false;
  bool met_bad_time_ = false;
  std::int64_t rows_ = 0;
  SizeColumn sizes_;
  TimeColumn times_;
  std::set<std::string> noted_;
};

}  // namespace

std::unique_ptr<TraceReader> open_rmm_log(std::unique_ptr<std::streambuf> input, Bytes size) {
  return std::make_unique<RmmLog>(std::move(input), size);
}

}  // namespace cudapool
