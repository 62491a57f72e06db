// The record of what must be cleared, against a flag for each byte.
#include "allocator/heap/dirty_spans.hpp"

#include <bitset>
#include <random>

#include "test/catch.hpp"

namespace cudapool::test {
namespace {

constexpr Bytes chunk_bytes = 200;
using Flags = std::bitset<chunk_bytes>;

Flags flags_of(const DirtySpans& spans) {
  Flags flags;
  for (Bytes byte = 0; byte < chunk_bytes; ++byte)
    flags[byte] = !spans.first_in({byte, byte + 1}).empty();
  return flags;
}

TEST_CASE("dirty spans hold just the bytes that were added or moved in, and not removed") {
  std::mt19937_64 random{1};
  std::array<DirtySpans, 2> spans;
  std::array<Flags, 2> expected;
  for (int step = 0; step < 2000; ++step) {
    const std::size_t one = random() % 2;
    const Bytes size = 1 + random() % 40;
    const Bytes begin = random() % (chunk_bytes - size);
    const Bytes target = random() % (chunk_bytes - size);
    const Span span{begin, begin + size};
    const auto action = random() % 3;
    if (action == 0) spans[one].add(span);
    if (action == 1) spans[one].remove(span);
    // Pages move only into a gap, which has no dirty byte.
    if (action == 2) spans[1 - one].remove({target, target + size});
    if (action == 2) spans[one].move(span, spans[1 - one], target);
    for (Bytes byte = 0; byte < size; ++byte) {
      if (action == 2) expected[1 - one][target + byte] = expected[one][begin + byte];
      expected[one][begin + byte] = action == 0;
    }
    CAPTURE(step);
    REQUIRE(flags_of(spans[0]) == expected[0]);
    REQUIRE(flags_of(spans[1]) == expected[1]);
  }
}

}  // namespace
}  // namespace cudapool::test
