#include "tools/page/sketch.hpp"

#include <numeric>
#include <random>

#include "test/catch.hpp"
#include "tools/page/levels.hpp"

namespace cudapool {
namespace {

TEST_CASE("a haze gives the fill of each cell, however often its cells have doubled") {
  Haze haze;
  haze.add({.from_us = 0, .to_us = 4, .low = 0, .bytes = 8});
  haze.add({.from_us = 12, .to_us = 32, .low = 8, .bytes = 8});
  haze.add({.from_us = 8000, .to_us = 8001, .low = 2047, .bytes = 1});
  REQUIRE(haze.span_us() == 8 * Haze::columns);
  REQUIRE(haze.span_bytes() == 8 * Haze::rows);

  std::string expected(Haze::rows * Haze::columns, '0');
  expected[0] = '5';
  expected.replace(Haze::columns + 1, 3, "599");
  expected[(Haze::rows - 1) * Haze::columns + 1000] = '1';
  CHECK((haze.cells() == expected));
}

TEST_CASE("a sketch keeps its largest boxes, and leaves the rest to the haze") {
  std::vector<Bytes> sizes(Sketch::most_boxes + 100);
  std::iota(sizes.begin(), sizes.end(), 1);
  std::shuffle(sizes.begin(), sizes.end(), std::mt19937{1});
  Sketch sketch;
  for (const Bytes bytes : sizes) sketch.add({.to_us = 1, .bytes = bytes});

  CHECK(sketch.boxes().size() == Sketch::most_boxes);
  CHECK(std::all_of(sketch.boxes().begin(), sketch.boxes().end(),
                    [](const Box& box) { return box.bytes > 100; }));
  CHECK(sketch.haze().cells()[99 * Haze::columns] == '9');
  CHECK(sketch.haze().cells()[100 * Haze::columns] == '0');
}

TEST_CASE("levels keep a peak of one microsecond in a long run") {
  Levels<Level> levels;
  levels.set(0, {.reserved = 10, .live = 1});
  levels.set(5'000'001, {.reserved = 90, .live = 80});
  levels.set(5'000'002, {.reserved = 20, .live = 2});
  levels.set(3'600'000'000, {.reserved = 20, .live = 0});

  REQUIRE(levels.steps().size() <= Levels<Level>::most_steps);
  const std::size_t peak = levels.step_at(5'000'001);
  CHECK(levels.steps()[peak - 1].live == 1);
  CHECK(levels.steps()[peak].live == 80);
  CHECK(levels.steps()[peak].reserved == 90);
  CHECK(levels.steps()[peak + 1].live == 2);
}

}  // namespace
}  // namespace cudapool
