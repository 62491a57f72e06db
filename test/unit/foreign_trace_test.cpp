#include <algorithm>
#include <sstream>

#include "test/catch.hpp"
#include "test/unit/source_file.hpp"
#include "tools/replay/foreign/csv_values.hpp"
#include "tools/replay/foreign/foreign.hpp"

namespace cudapool {
namespace {

using namespace std::string_literals;

// The events as words like +100@5 (allocate 100 bytes at 5 us), then the notes; or the error.
std::string foreign_story(const std::string& content) {
  try {
    const auto trace = open_foreign_trace(std::make_unique<std::stringbuf>(content));
    std::string story;
    for (Event event; trace->next(event);) {
      story += event.action == Action::allocate ? '+' : event.action == Action::free ? '-' : '!';
      story += std::to_string(event.bytes) + "@" + std::to_string(event.time_us) + " ";
    }
    for (const std::string& note : trace->facts().notes) story += "| " + note;
    return story;
  } catch (const std::runtime_error& error) {
    return "error: "s + error.what();
  }
}

std::string with_all(std::string text, const std::string& old, const std::string& fresh) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + fresh.size()))
    text.replace(at, old.size(), fresh);
  return text;
}

const std::string rmm_header = "Thread,Time,Action,Pointer,Size,Stream\n";
const std::string rmm_rows =
    "71,23:59:59.999990,allocate,0x7f00a0000000,4000000,0\n"
    "71,23:59:59.999995,allocate failure,(nil),900000000000,0x55d0c0de\n"
    "72,00:00:00.000010,allocate,(nil),0,0x2\n"
    "72,00:00:00.000020,free,0x7f00a0000000,4000000,0\n";
const std::string rmm_log = rmm_header + rmm_rows;
const std::string rmm_story = "+4000000@0 !900000000000@5 -4000000@30 ";

TEST_CASE("an RMM log gives its allocations, failures and frees, through midnight") {
  CHECK(foreign_story(rmm_log) == rmm_story);
}

TEST_CASE("a log that RMM itself wrote reads whole") {
  const std::string story = foreign_story(source_file("test/unit/rmm_26_10.csv"));
  CAPTURE(story);
  CHECK(story.starts_with("+1048576@0 -1048576@23 +2097152@179 "));
  CHECK(story.ends_with("-3145728@2220 +5000000@2301 !1099511627776@7053 "));
  CHECK(std::count(story.begin(), story.end(), '+') == 10);
}

TEST_CASE("an RMM log that went through a spreadsheet reads the same") {
  std::string utf16 = "\xFF\xFE";
  for (const char character : with_all(rmm_log, ",", "\t")) utf16 += {character, '\0'};
  const std::string content = GENERATE_COPY(
      with_all(rmm_log, "\n", "\r\n"), with_all(rmm_log, "\n", "\r"), "\xEF\xBB\xBF" + rmm_log,
      "sep=;\n" + with_all(with_all(rmm_log, ",", ";"), ".", ","), utf16,
      with_all(with_all(rmm_log, "allocate", "ALLOCATE"), "Size", " size "),
      "Run 12, by size\n\n,,,\n" + rmm_header + " \n" + rmm_rows + ",,,,,\n\n",
      with_all(rmm_log, ",4000000,", ",\"4,000,000\","), with_all(rmm_log, "\n", ",\n"),
      with_all(rmm_log, ",4000000,", ",4000000.0,"), rmm_log.substr(0, rmm_log.size() - 1),
      with_all(with_all(rmm_log, "23:59:", "59:"), "00:00:", "00:"),
      with_all(with_all(rmm_log, "23:59:59.999990", "11:59:59.99999 PM"), "00:00:00.000020",
               "1/2/1900 12:00:00.00002 AM"));
  CAPTURE(content);
  CHECK(foreign_story(content) == rmm_story);
}

TEST_CASE("an RMM log's columns are found by name") {
  CHECK(foreign_story("Size,Note,Pointer,Action\n5,\"a, b\",0x100,allocate\n5,,0x100,free\n") ==
        "+5@0 -5@1 | No Time column: rows are taken as 1 us apart.");
}

std::string log_with_times(const std::vector<std::string>& times) {
  std::string log = rmm_header;
  for (std::size_t row = 0; row < times.size(); ++row)
    log += "71,\"" + times[row] + "\",allocate," + std::to_string(row + 1) + ",8,0x0\n";
  return log;
}

TEST_CASE("an RMM log's times may be of the day or since 1970") {
  const auto [first, second] = GENERATE(table<std::string, std::string>({
      {"10:00:01:000100", "10:00:02:500100"},
      {"1700000000.000100", "1700000001.500100"},
      {"1700000000", "1700000001,5"},
      {"1700000000000.25", "1700000001500.25"},
      {"1700000000000100", "1700000001500100"},
      {"1700000000000100000", "1700000001500100000"},
      {"2024-05-01T10:00:01Z", "2024-05-01T10:00:02.5Z"},
      {"2024-05-01 10:00:01-07:00", "2024-05-01 10:00:02.5-07:00"},
  }));
  CHECK(foreign_story(log_with_times({first, second})) == "+8@0 +8@1500000 ");
}

TEST_CASE("a time that is not understood refuses no log") {
  const std::string bad = GENERATE("", "noon", "10:00", "25:00:00", "0.41667", "1.7E+09", "####");
  CHECK(foreign_story(log_with_times({"10:00:00", "10:00:01", bad, "10:00:02"}))
            .starts_with("+8@0 +8@1000000 +8@1000000 +8@2000000 | Line 4: the time \"" + bad));
  CHECK(foreign_story(log_with_times({bad, bad})).starts_with("+8@0 +8@1 | Line 2: the time"));
  CHECK(foreign_story(log_with_times({"10:00:00", "1700000000", "1700000001"})) ==
        "+8@0 +8@0 +8@1000000 ");
}

TEST_CASE("an RMM log that starts or ends mid-run is read, and says so") {
  const std::string partial =
      "| The trace is partial: every figure is of its part of the run, and the real peak may be "
      "higher.";
  CHECK(
      foreign_story("te,0x10,8,0\n1,10:00:00.0,free,0x10,8,0\n1,10:00:00.5,allocate,0x20,9,0\n") ==
      "+9@500000 | Line 2: the log starts here, with no header; the columns are taken in RMM's "
      "order.| Left out: 1 free of memory that was allocated before the trace begins." +
          partial);
  const std::string cut_off =
      rmm_story + "| Line 6: the log is cut off in this row, which is left out.";
  CHECK(foreign_story(rmm_log + "72,00:00:00.000030,allocate,0x7f00a0000000,40") ==
        cut_off + partial);
}

TEST_CASE("an RMM log that was rounded or sorted gets a note") {
  CHECK(foreign_story(rmm_header + "1,10:00:00,allocate,0x10,1.23E+11,0\n")
            .starts_with("+123000000000@0 | Line 2: a size has an exponent"));
  CHECK(foreign_story(rmm_header + "1,10:00:09,allocate,0x10,1,0\n1,10:00:00,allocate,0x20,2,0\n")
            .starts_with("+1@0 +2@0 | Line 3: the time goes back"));
}

TEST_CASE("a bad row of an RMM log is refused with its line and the cause") {
  const auto [row, message] = GENERATE(table<std::string, std::string>({
      {"1,10:00:00.0,alloc,0x10,8,0", "the action \"alloc\" is not allocate, free or"},
      {"1,10:00:00.0,free,1.4E+14,8,0", "the pointer \"1.4E+14\" is not an address"},
      {"1,10:00:00.0,allocate,0x10,-8,0", "the size \"-8\" is not a whole number"},
      {"1,10:00:00.0,allocate,0x10,\x1b[2J,0", "the size \"\\x1b[2J\" is not"},
      {"1,10:00:00.0,allocate,0x10,512.000,0", "the size \"512.000\" may have decimals or"},
      {"1,10:00:00.0,allocate,0x10,9e18,0", "the size \"9e18\" is over the limit"},
      {"1,10:00:00.0,allocate,0x10,4,000,0", "7 cells, but the header has 6"},
      {"1,10:00:00.0,allocate", "the pointer is missing"},
      {std::string(5000, 'x'), "longer than the limit of 4096"},
  }));
  const std::string expected = "error: line 6: " + message;
  CHECK(foreign_story(rmm_log + row + "\n").substr(0, expected.size()) == expected);
}

TEST_CASE("a file that is no trace is refused with what it is") {
  CHECK(foreign_story("") == "error: the file is empty");
  CHECK(foreign_story(rmm_header) == "error: line 1: the log ends with no rows under its header");
  CHECK(foreign_story("Time,Action,Size\n") == "error: line 1: the header has no pointer column");
  CHECK(foreign_story("PK\x03\x04...").starts_with("error: this is a ZIP archive"));
  CHECK(foreign_story(std::string(100, '\n') + rmm_log).starts_with("error: not a cudapool trace"));
}

TEST_CASE("sizes are read in the spellings of other countries") {
  for (const char* text : {"1.234.567", "1,234,567", "1 234 567", "1\u00a0234\u00a0567",
                           "1'234'567", "1.234.567,00", "1234567,0", "1,234567E+06"}) {
    CAPTURE(text);
    CHECK(SizeColumn{}.read(text) == 1'234'567);
  }
  for (const char* text : {"12,34", "1.5", "0.123", "1.2345e2", ".", "e", "1e99", "#VALUE!"})
    CHECK_THROWS_AS(SizeColumn{}.read(text), BadCell);
  SizeColumn column;
  CHECK(column.read("1.024") == 1024);
  CHECK(column.read("512.000") == 512'000);
}

TEST_CASE("a pickle that is damaged, too large or asks for code is refused with the cause") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"cos\nsystem\n", "byte 2: it asks for Python code to be run"},
      {"}(K", "the file is cut short"},
      {"h\x05.", "a value that was never stored"},
      {"Nr\xff\xff\xff\x7f.", "the memo is out of order"},
      {"X\xff\xff\xff\x7f", "a string is longer than the limit"},
      {"](a", "a value is missing"},
      {"}Na.", "added to a value of another type"},
      {std::string(33, '('), "nested deeper than the limit of 32"},
      {std::string(70'000, 'N'), "values are open at once"},
      {"N" + std::string(100'000, '\x85') + ".", "has no usable address"},
      {"}(" + std::string(130, 'N') + "u.", "more than the limit of 64 keys"},
      {"}.", "not a PyTorch memory snapshot"},
  }));
  const std::string story = foreign_story("\x80\x04" + body);
  CAPTURE(story);
  CHECK(story.find(message) != std::string::npos);
}

TEST_CASE("a snapshot over the size limit is refused before it is read") {
  std::stringbuf input{"\x80\x04}."};
  CHECK_THROWS(open_torch_snapshot(input, 1_GiB + 1));
  CHECK(input.sgetc() == 0x80);
}

}  // namespace
}  // namespace cudapool
