#include "tools/launch/timing_verdict.hpp"

#include "test/catch.hpp"

namespace cudapool {
namespace {

TEST_CASE("compare gives a verdict only where the runs bear it out") {
  CHECK(judge({{2.0, 2.1, 2.2}}, {{1.0, 1.1, 1.2}}) == Verdict::faster);
  CHECK(judge({{1.0, 1.1, 1.2}}, {{2.0, 2.1, 2.2}}) == Verdict::slower);
  CHECK(judge({{2.0, 2.1}}, {{1.0, 1.1}}) == Verdict::unclear);
  CHECK(judge({{1.1, 1.3, 1.5}}, {{1.0, 1.2, 1.4}}) == Verdict::unclear);
  CHECK(judge({{1.004, 1.005, 1.006}}, {{1.001, 1.002, 1.003}}) == Verdict::unclear);
  CHECK(judge({{2, 2, 2, 2, 2, 2, 2}}, {{1, 1, 1, 9, 1, 1, 1}}) == Verdict::faster);
}

}  // namespace
}  // namespace cudapool
