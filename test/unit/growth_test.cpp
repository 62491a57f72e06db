#include <cmath>
#include <deque>
#include <random>

#include "profile/findings/totals.hpp"
#include "profile/verdicts/early_warning.hpp"
#include "report/model/report.hpp"
#include "test/catch.hpp"

namespace cudapool {
namespace {

constexpr double hour = 3600;

// A program's calls, as the ledger enters them. Site 1 is the one in question.
struct Books {
  SiteHoldings sites;
  Moment now;
  Where where;
  Bytes live = 0;
  SiteDescription description{{{"f", "a.cu", 1, "app", 0}}, "", false};
  DescribeSite describe = [this](SiteId) -> const SiteDescription& { return description; };

  void take(Bytes bytes = 1_MiB, std::uint32_t site = 1, Scope scope = Scope::outside) {
    ++now.calls;
    sites.allocated(SiteId{site}, where, bytes, scope, live += bytes, now);
  }
  void release(Bytes bytes = 1_MiB, std::uint32_t site = 1) {
    live -= bytes;
    sites.freed(SiteId{site}, where, bytes);
  }
  void temporary(std::uint32_t site = 2, Scope scope = Scope::outside) {
    take(1_MiB, site, scope);
    release(1_MiB, site);
  }
  void leak(int steps) {
    for (int step = 0; step < steps; ++step) {
      temporary();
      take();
    }
  }
  [[nodiscard]] bool growing() const {
    return std::ranges::any_of(sites.holdings(now), &Holding::growing);
  }
  [[nodiscard]] Occupancy occupancy() const {
    return occupancy_of(sites.still_rising(now), {where}, live, 0, describe);
  }
};

// When a program whose live bytes follow `live_at`, with no sites, is first warned, in seconds.
std::optional<double> warned_at(Bytes card, double until, double period,
                                const std::function<double(double)>& live_at) {
  Books books;
  for (int tick = 0; tick * period < until; ++tick) {
    const double time = tick * period;
    books.now.ms = static_cast<std::int64_t>(time * 1000);
    books.live = static_cast<Bytes>(live_at(time));
    books.temporary();
    if (will_fill(books.occupancy(), minus_or_zero(card, books.live))) return time;
  }
  return std::nullopt;
}

TEST_CASE("a leak is warned of before the card is full, however fast it fills") {
  for (const double full_after : {5.0, 20.0, 300.0, 2 * hour}) {
    CAPTURE(full_after);
    CHECK(warned_at(2_GiB, 0.95 * full_after, 0.25,
                    [&](double time) { return 2_GiB * time / full_after; }));
  }
}

TEST_CASE("a leak of 1 MiB an hour shows under gigabytes of churn, also after a quiet week") {
  std::mt19937 random{1};
  for (const double start : {0.0, 168 * hour}) {
    const auto when = warned_at(80_GiB, start + 72 * hour, 60, [&](double time) {
      return static_cast<double>(10_GiB + random() % 4 * 1_GiB) +
             std::floor(std::max(time - start, 0.0) / hour) * 1_MiB;
    });
    CHECK(when.value_or(0) > start);
  }
}

TEST_CASE("a warm-up is not warned of, nor is churn") {
  std::mt19937 random{2};
  const std::vector<std::function<double(double)>> programs{
      [](double time) { return std::min(time / 10, 1.0) * 50_GiB; },
      [](double time) { return std::min(time / 120, 1.0) * 10_GiB; },
      [](double time) { return (1 - std::exp(-time / 3)) * 60_GiB; },
      [](double time) { return time < 1 ? 0 : 79_GiB; },
      [&](double) { return 40_GiB + random() % 30'000 * 1_MiB; }};
  for (const auto& program : programs) CHECK_FALSE(warned_at(80_GiB, hour / 4, 0.25, program));
  CHECK_FALSE(warned_at(80_GiB, 300 * hour, 60, programs.back()));
}

TEST_CASE("a site is growing if what it leaves rises step after step") {
  Books books;
  SECTION("a block in each step, from late in the run") {
    books.now.calls += 1'000'000;
    books.leak(4);
  }
  SECTION("one block in a hundred") {
    for (int round = 0; round < 2000; ++round) {
      books.take();
      if (round % 100 != 0) books.release();
    }
  }
  SECTION("one block, which each step replaces by a larger one") {
    books.take(8_MiB);
    for (Bytes bytes = 16_MiB; bytes < 80_MiB; bytes += 8_MiB) {
      books.take(bytes);
      books.release(bytes - 8_MiB);
    }
  }
  SECTION("though another loop follows, and a long pause") {
    books.leak(300);
    for (int step = 0; step < 600; ++step) books.temporary(3);
    books.now.ms += 1'000'000;
  }
  SECTION("at a site that held the same for most of the run") {
    for (int block = 0; block < 100; ++block) books.take();
    for (int step = 0; step < 5000; ++step) books.temporary();
    books.leak(40);
  }
  CHECK(books.growing());
}

TEST_CASE("what levels off, or is let go of, is not growing") {
  Books books;
  SECTION("a queue of a fixed length") {
    for (int round = 0; round < 500; ++round) {
      books.take();
      if (round >= 100) books.release();
    }
  }
  SECTION("a cache that the first epoch fills") {
    books.leak(100);
    for (int step = 0; step < 100; ++step) books.temporary();
  }
  SECTION("results that each epoch gathers anew") {
    books.leak(50);
    for (int block = 0; block < 50; ++block) books.release();
    books.leak(50);
  }
  SECTION("data that is loaded, and then long used") {
    books.leak(100);
    books.now.work += 10'000;
  }
  SECTION("a set-up loop, once other calls or some time have followed it") {
    for (int layer = 0; layer < 50; ++layer) books.take();
    CHECK(books.growing());
    books.now = GENERATE(Moment{200, 0}, Moment{50, 5000});
  }
  CHECK_FALSE(books.growing());
}

TEST_CASE("the last few of many ragged blocks are not growing") {
  std::mt19937 random{3};
  int growing = 0;
  for (int job = 0; job < 300; ++job) {
    Books books;
    const std::size_t length = 1 + job % 3 * 20;
    std::deque<Bytes> kept;
    for (int step = 0; step < 200; ++step) {
      books.take(kept.emplace_back(1_MiB + random() % 64_MiB));
      if (kept.size() <= length) continue;
      books.release(kept.front());
      kept.pop_front();
    }
    growing += books.growing() ? 1 : 0;
  }
  CHECK(growing == 0);
}

TEST_CASE("a pass over a model's layers is not growth until it has come round") {
  constexpr int layers = 24;
  Books books;
  books.where.kind = Kind::nested;
  for (int weight = 0; weight < 8 * layers; ++weight) books.take(1_KiB, 4);
  const auto pass = [&] {
    books.temporary(3);
    for (int layer = 0; layer < layers; ++layer) {
      books.temporary(2, Scope::layer);
      books.take(1_MiB, 1, Scope::layer);
    }
  };
  pass();
  CHECK_FALSE(books.growing());
  for (int step = 0; step < 3; ++step) pass();
  CHECK(books.growing());
}

TEST_CASE("sites warn sooner when the program frees between their steps") {
  Books books;
  const bool in_cycles = GENERATE(false, true);
  for (int round = 0; round < 80; ++round) {
    if (in_cycles) books.temporary();
    books.take();
  }
  CHECK_FALSE(will_fill(books.occupancy(), 40_MiB));
  CHECK(will_fill(books.occupancy(), 20_MiB) == in_cycles);
  CHECK(will_fill(books.occupancy(), 8_MiB));
  books.description.suppressed = true;
  CHECK_FALSE(will_fill(books.occupancy(), 0));
}

TEST_CASE("the leaks add up to all that was never freed") {
  Books books;
  books.take(6_MiB);
  books.take(2_MiB, 3);
  books.sites.dropped(SiteId{3}, {}, 2_MiB);
  Report report;
  Figures& figures = report.pools.emplace_back().figures;
  figures.live_bytes = 7_MiB;
  figures.live_blocks = 2;
  figures.dropped_bytes = 2_MiB;
  figures.dropped_blocks = 1;
  add_leaks(report, books.sites, books.now, false, books.describe);
  REQUIRE(report.leaks.size() == 2);
  CHECK(report.leaks[0].bytes == 8_MiB);
  CHECK(report.leaks[0].dropped_bytes == 2_MiB);
  CHECK(report.leaks[1].bytes == 1_MiB);
  CHECK(report.leaks[1].frames.empty());
}

}  // namespace
}  // namespace cudapool
