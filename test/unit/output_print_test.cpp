#include "tools/launch/output_print.hpp"

#include <string>

#include "test/catch.hpp"

namespace cudapool {
namespace {

std::vector<OutputPrint> prints_of(std::vector<std::string> outputs) {
  std::vector<OutputPrint> prints;
  for (std::string& output : outputs) {
    std::FILE* file = fmemopen(output.data(), output.size(), "r");
    prints.push_back(print_of(file));
    std::fclose(file);
  }
  return prints;
}

OutputCheck output_check(const std::vector<std::string>& bare, const std::string& pooled) {
  return compare_output(prints_of(bare), prints_of({pooled}));
}

TEST_CASE("a changed, added or missing line is a different output") {
  CHECK(output_check({"a\nb\n", "a\nb\n"}, "a\nb\n").sameness == Sameness::same);
  for (const char* pooled : {"a\nc\n", "a\n", "a\nb;\n"}) {
    const OutputCheck check = output_check({"a\nb\n", "a\nb\n"}, pooled);
    CHECK(check.sameness == Sameness::different);
    CHECK(check.line == 2);
  }
  CHECK(output_check({"a\n", "a\n"}, "a\nb\n").sameness == Sameness::different);
}

TEST_CASE("a result is compared though its line has a word that always changes") {
  const std::vector<std::string> bare{"pid 11 sum=4\n", "pid 12 sum=4\n"};
  CHECK(output_check(bare, "pid 13 sum=4\n").sameness == Sameness::same_where_steady);
  CHECK(output_check(bare, "pid 13 sum=5\n").sameness == Sameness::different);
}

TEST_CASE("a result is compared though the number of lines always changes") {
  const std::vector<std::string> bare{"waiting\nsum 4\n", "sum 4\n"};
  CHECK(output_check(bare, "retry\nsum 4\n").sameness == Sameness::same_where_steady);
  CHECK(output_check(bare, "sum 5\n").sameness == Sameness::different);
}

TEST_CASE("a faster run's times are no change, though the bare runs agree on theirs") {
  const std::string bare = "sum 4 in 2 s, 9ms [00:02, 5.0it/s] {\"time\": 2}\n";
  CHECK(output_check({bare, bare}, "sum 4 in 1 s, 4ms [00:01, 9.9it/s] {\"time\": 1}\n").sameness ==
        Sameness::same_where_steady);
  CHECK(output_check({bare, bare}, "sum 5 in 2 s, 9ms [00:02, 5.0it/s] {\"time\": 2}\n").sameness ==
        Sameness::different);
}

}  // namespace
}  // namespace cudapool
