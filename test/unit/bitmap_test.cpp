#include "allocator/base/bitmap.hpp"

#include <random>
#include <set>

#include "test/catch.hpp"

namespace cudapool::test {
namespace {

TEST_CASE("a bitmap finds the members that a sorted set does") {
  constexpr unsigned size = 256;
  const std::size_t most_members = GENERATE(1, 3, 200);
  Bitmap<size> bitmap;
  std::set<unsigned> members;
  std::mt19937 random{1};
  for (int step = 0; step < 3000; ++step) {
    if (members.size() == most_members) {
      const auto leaver = std::next(members.begin(), static_cast<int>(random() % most_members));
      bitmap.clear(*leaver);
      members.erase(leaver);
    } else {
      bitmap.set(*members.insert(random() % size).first);
    }
    const unsigned from = random() % size;
    const auto next = members.lower_bound(from);
    REQUIRE(bitmap.first_from(from) == (next == members.end() ? size : *next));
    REQUIRE(bitmap.first_from(size) == size);
    REQUIRE(bitmap.has(from) == members.contains(from));
    REQUIRE(bitmap.empty() == members.empty());
    if (!members.empty()) REQUIRE(bitmap.last() == *members.rbegin());
  }
}

}  // namespace
}  // namespace cudapool::test
