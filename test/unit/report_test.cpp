#include <algorithm>

#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "report/json/json.hpp"
#include "report/text/text.hpp"
#include "test/catch.hpp"
#include "test/unit/source_file.hpp"

namespace cudapool {
namespace {

// Made-up figures in the first published form of format 1. It must stay readable as it is.
std::string sample_json() { return source_file("test/unit/report_format_1.json"); }
Report sample_report() { return report_from_json(sample_json()); }

std::string refusal_of(const std::string& json) {
  try {
    report_from_json(json);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "accepted";
}

std::string sample_with(const std::string& old, const std::string& replacement) {
  std::string json = sample_json();
  return json.replace(json.find(old), old.size(), replacement);
}

bool is_plain_ascii(const std::string& text) {
  return std::all_of(text.begin(), text.end(), [](char letter) {
    return letter == '\n' || (letter >= ' ' && letter <= '~');
  });
}

TEST_CASE("the text report answers its questions in order") {
  CHECK(to_text(sample_report()) ==
        R"(cudapool: ./stitch (pid 4121), 12.4 s, GPU 0 Example GPU
  Never freed: 1.33 GiB in 55 blocks
     704 MiB   11 blocks  make_plan (stitch.cu:88) < libjob.so+0xff, growing
          allocations  from cache  peak live  peak reserved  live at exit
  device       48,210       99.9%   1.92 GiB       2.00 GiB      1.33 GiB
  The pool saved about 3.75 s in the driver's allocator.
  At the peak: 80.0 MiB idle in 7 holes, the largest 40.0 MiB (fragmentation 50%)
    ###+.|##.
  At exit: 4.00 MiB idle in 1 hole (fragmentation 0%), 4.00 MiB stranded
    ####+
  Try CUDAPOOL_FREE=fence: 6% of the run was spent waiting in cudaFree.
)");
  CHECK(contains(to_text(sample_report(), {.unicode = true}), "███▓░|██░\n"));
}

TEST_CASE("a report that only watched says what the driver's allocator cost") {
  Report report = sample_report();
  report.watching_only = true;
  report.pools[0].figures.driver_seconds = 3.1;
  const std::string text = to_text(report);
  CHECK(contains(text, "the driver's allocator took 3.10 s in 65 calls (25.0% of the run)"));
  CHECK_FALSE(contains(text, "saved"));
}

TEST_CASE("blocks that a reset took away count as never freed") {
  Report report;
  report.complete = true;
  Figures& figures = report.pools.emplace_back().figures;
  figures.dropped_bytes = 3_MiB;
  figures.dropped_blocks = 2;
  CHECK(contains(to_text(report), "Never freed: 3.00 MiB in 2 blocks"));
  CHECK(leaked_bytes(report_from_json(to_json(report))) == 3_MiB);
}

TEST_CASE("an incomplete report does not speak of an exit") {
  Report report = sample_report();
  report.complete = false;
  CHECK(contains(to_text(report), "12.4 s so far"));
  CHECK_FALSE(contains(to_text(report), "exit"));
  CHECK_FALSE(contains(to_text(report), "Never freed"));
}

TEST_CASE("a report of many GPUs and leaks fits one screen and keeps the largest pool") {
  Report report = sample_report();
  report.pools.resize(16, report.pools[0]);
  report.leaks.resize(100, report.leaks[0]);
  for (int device = 0; device < 16; ++device) report.pools[device].device = device;
  report.pools[13].figures.peak_live_bytes = 70_GiB;
  const std::string text = to_text(report);
  CHECK(std::count(text.begin(), text.end(), '\n') <= 24);
  CHECK(contains(text, "70.0 GiB"));
  CHECK(contains(text, "At the peak (GPU 13 device)"));
  CHECK(contains(text, "8 smaller pools"));
}

TEST_CASE("every key and value of format 1 is still written") {
  const std::string written = to_json(sample_report());
  std::istringstream sample(sample_json());
  std::size_t at = 0;
  for (std::string word; sample >> word;) {
    std::erase_if(word, [](char letter) { return contains("[]{},", {letter}); });
    CAPTURE(word);
    at = written.find(word, at);
    REQUIRE(at != std::string::npos);
  }
  CHECK(to_json(report_from_json(written)) == written);
  CHECK(estimate_avoided_seconds(sample_report()) == Approx(3.75));
}

TEST_CASE("hostile text stays harmless in JSON and on a terminal") {
  const std::string hostile = "a\"\\\n\033]0;x\a\x7f\xc2\x9b";
  Report report = sample_report();
  report.command = {hostile, "\xff"};
  report.advice = {hostile};
  report.pools[0].gpu_name = report.pools[0].figures.at_peak.map = hostile + "\xff";
  report.leaks[0].frames = {{hostile, hostile, 1, hostile, 0}};

  CHECK(is_plain_ascii(to_text(report)));
  CHECK_FALSE(contains(to_text(report), "\\\n"));
  CHECK(is_plain_ascii(to_json(report)));
  CHECK(report_from_json(to_json(report)).command == std::vector<std::string>{hostile, "\uFFFD"});
}

TEST_CASE("a faulty report is refused with the place of the fault") {
  CHECK(contains(refusal_of(sample_json().substr(0, 100)), "not valid JSON: parse error at line"));
  CHECK(contains(refusal_of("[1]"), "not a cudapool report"));
  CHECK(contains(refusal_of(sample_with("\"format\": 1", "\"format\": 2")), "has format 2"));
  CHECK(contains(refusal_of(sample_with("48210", "-1")), "pools[0].allocations should be a whole"));
  CHECK(contains(refusal_of(sample_with("4121", "4294967296")), "pid should be a whole"));
  CHECK(refusal_of(sample_with("\"pools\"", "\"lakes\"")) == "pools is missing");
  CHECK(contains(refusal_of(std::string(1'000'000, '[')), "nested"));
  CHECK(refusal_of(sample_with("\"host\"", "\"a_later_key\"")) == "accepted");
}

TEST_CASE("figures round to three digits without crossing a unit or claiming all") {
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1_MiB - 1) == "1.00 MiB");
  CHECK(format_bytes(~Bytes{0}) == "16.0 EiB");
  CHECK(format_count(1'234'567) == "1,234,567");
  CHECK(format_seconds(0.9999) == "1.00 s");
  CHECK(format_seconds(11'100) == "3 h 05 min");
  CHECK(format_share(0.99999) == "99.9%");
  CHECK(format_share(1) == "100.0%");
}

}  // namespace
}  // namespace cudapool
