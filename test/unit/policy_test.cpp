// Each policy alone, with no allocator.
#include "allocator/policy/cache_size.hpp"
#include "allocator/policy/pages.hpp"
#include "allocator/policy/retries.hpp"
#include "allocator/policy/stream_sharing.hpp"
#include "test/catch.hpp"

namespace cudapool::test {
namespace {

using std::chrono::seconds;

constexpr Bytes big_card = 80_GiB;

TEST_CASE("sizes: a block is rounded as the driver would round it") {
  CHECK(shape_of(1, 512, 2_MiB).size == 512);
  CHECK(chunk_size_for(shape_of(1_MiB, 512, 2_MiB)) == small_chunk);
  CHECK(chunk_size_for(shape_of(5_MiB, 512, 2_MiB)) == 6_MiB);
  CHECK(footprint_of(5_MiB, traits_of(Kind::device)) == 6_MiB);
  CHECK(footprint_of(5_MiB, traits_of(Kind::async)) == 5_MiB);
}

TEST_CASE("placement: a block stays out of a far larger chunk, unless that is harmless") {
  CHECK(may_place(100_MiB, {.size = 300_MiB}, {big_card, big_card}));
  CHECK_FALSE(may_place(100_MiB, {.size = 302_MiB}, {big_card, big_card}));
  CHECK(may_place(2_MiB, {.size = 40_MiB}, {big_card, big_card}));
  CHECK_FALSE(may_place(2_MiB, {.size = 40_MiB}, {8_GiB, 8_GiB}));
}

TEST_CASE("placement: blocks never use up what may be stranded, and exact fits always go") {
  StrandingBudget budget{big_card, big_card};
  const ChunkUse chunk{.size = 200_MiB};
  while (may_place(100_MiB, chunk, budget)) budget.strandable += chunk.strandable_added_by(100_MiB);
  CHECK(budget.strandable > most_strandable(big_card) / 2);
  CHECK(budget.strandable < most_strandable(big_card));
  CHECK(may_place(198_MiB, chunk, budget));
  CHECK(may_place(200_MiB, chunk, {big_card, big_card, most_strandable(big_card)}));
  CHECK(may_place(100_MiB, {200_MiB, 100_MiB}, {big_card, big_card, most_strandable(big_card)}));
}

TEST_CASE("placement: less may be stranded as the card fills") {
  CHECK(may_place(100_MiB, {.size = 200_MiB}, {big_card, 8_GiB}));
  CHECK_FALSE(may_place(100_MiB, {.size = 200_MiB}, {big_card, 7_GiB}));
}

TEST_CASE("placement: only a sliver stays with its block") {
  CHECK(takes_whole_hole(64_MiB, 65_MiB));
  CHECK_FALSE(takes_whole_hole(64_MiB, 66_MiB));
  CHECK_FALSE(takes_whole_hole(2_MiB, 3_MiB));
}

// Regrows one chunk of 100 MiB for every `allocations` that the pool serves.
void keep_regrowing(CacheSize& cache, std::uint64_t allocations) {
  cache.note_growth(0, 1_GiB, 1_GiB);
  cache.note_return(0);
  for (std::uint64_t round = 1; round <= 10'000; ++round) {
    if (cache.note_growth(0, 1_GiB, cache.worth_keeping(0)) && cache.count_regrowth()) {
      cache.learn_from_regrowth(100_MiB, round * allocations, big_card);
    }
  }
}

TEST_CASE("cache: it keeps somewhat more than was needed, and growth alone teaches no more") {
  CacheSize cache;
  CHECK(cache.worth_keeping(0) == 32_MiB);
  CHECK_FALSE(cache.note_growth(0, 1000_MiB, 1000_MiB));
  CHECK_FALSE(cache.note_growth(0, 500_MiB, 1000_MiB));
  CHECK(cache.worth_keeping(0) == 1400_MiB);
  CHECK(cache.worth_keeping(2000_MiB) == 2800_MiB);
  cache.note_return(0);
  CHECK(cache.note_growth(0, 500_MiB, 1000_MiB));
  CHECK_FALSE(cache.note_growth(0, 1001_MiB, 1001_MiB));
}

TEST_CASE("cache: rare regrowth earns a little slack, and thrashing up to half of the card") {
  const Bytes usual = CacheSize{}.worth_keeping(1_GiB);
  CacheSize working;
  CacheSize thrashing;
  keep_regrowing(working, 100);
  keep_regrowing(thrashing, 2);
  CHECK(working.worth_keeping(0) == usual + big_card / 64);
  CHECK(thrashing.worth_keeping(0) == usual + big_card / 2);
}

void release_and_take_again(CacheSize& cache, Bytes released, Bytes taken) {
  cache.begin_release();
  cache.note_return(released);
  cache.note_growth(taken, 0, 0);
}

TEST_CASE("cache: a large release is one of more than the program has taken again") {
  CacheSize cache;
  CHECK(cache.large_release(big_card) == 10_GiB);
  CHECK(cache.large_release(128_MiB) > 64_MiB);
  cache.note_growth(40_GiB, 0, 0);
  release_and_take_again(cache, 40_GiB, 2_MiB);
  CHECK((cache.large_release(big_card) == 10_GiB && !cache.is_releasing()));
  cache.note_growth(30_GiB, 0, 0);
  CHECK(cache.large_release(big_card) > 40_GiB);
}

TEST_CASE("cache: every lesson lasts while it is of use, and no longer") {
  CacheSize cache;
  keep_regrowing(cache, 2);
  cache.add_stream_slack(1_GiB);
  release_and_take_again(cache, 20_GiB, 20_GiB);
  const Bytes learnt = cache.worth_keeping(1_GiB);
  cache.note_growth(0, 1_GiB, learnt);

  seconds now{0};
  const auto hold_for_two_minutes = [&](Bytes held) {
    for (int tick = 0; tick < 120; ++tick) cache.unlearn(++now, held, 1_GiB);
  };
  hold_for_two_minutes(learnt);
  CHECK(cache.worth_keeping(1_GiB) == learnt);
  CHECK(cache.large_release(big_card) > 20_GiB);

  hold_for_two_minutes(100_MiB);
  CHECK(cache.worth_keeping(1_GiB) == 140_MiB);
  CHECK(cache.large_release(big_card) == 10_GiB);
  CHECK(cache.worth_keeping(2000_MiB) == 2800_MiB);
}

TEST_CASE("streams: polls are free at first, and then paid for by allocations") {
  PollBudget polls;
  polls.spend(100, 0);
  CHECK_FALSE(polls.used_up(0));
  polls.spend(1'000'000, 0);
  CHECK(polls.used_up(1000));
  CHECK_FALSE(polls.used_up(3000));
}

TEST_CASE("streams: the pool grows in place of polling only by little, and on a roomy card") {
  constexpr Bytes small = 2_MiB;
  const GrowthRoom roomy{.capacity = big_card, .cache_left = big_card};
  const auto but = [&](Bytes GrowthRoom::*field, Bytes value) {
    GrowthRoom room = roomy;
    room.*field = value;
    return room;
  };
  CHECK(may_grow_instead_of_polling(small, roomy));
  CHECK_FALSE(may_grow_instead_of_polling(64_MiB, roomy));
  CHECK_FALSE(may_grow_instead_of_polling(small, but(&GrowthRoom::held, 78_GiB)));
  CHECK_FALSE(may_grow_instead_of_polling(small, but(&GrowthRoom::cache_left, 1_MiB)));
  CHECK_FALSE(may_grow_instead_of_polling(small, but(&GrowthRoom::beyond_usual, 2_GiB)));
}

TEST_CASE("streams: an event is recorded each time that much pending memory doubles") {
  CHECK_FALSE(is_worth_an_event(31_MiB, 0));
  CHECK(is_worth_an_event(32_MiB, 0));
  CHECK_FALSE(is_worth_an_event(63_MiB, 32_MiB));
  CHECK(is_worth_an_event(64_MiB, 32_MiB));
}

TEST_CASE("retries: each kind of wait is tried, the longest last, and then only what yields") {
  std::vector<MayWait> tried;
  for (int round = 0; is_worth_another_try(round, false); ++round) {
    tried.push_back(may_wait_in_round(round));
  }
  CHECK(tried == std::vector{MayWait::never, MayWait::for_driver, MayWait::for_streams});
  CHECK(is_worth_another_try(50, true));
}

TEST_CASE("pages: handles are large while there is room, and single pages when there is none") {
  CHECK(handle_size(big_card, false) == 32_MiB);
  CHECK(handle_size(3_GiB, false) == 8_MiB);
  CHECK(handle_size(3_GiB, true) == 32_MiB);
  CHECK(handle_size(0, true) == page_bytes);
}

TEST_CASE("pages: a large block keeps large handles while much is idle") {
  CHECK(handle_size_for_block(256_MiB, 2_GiB) == 32_MiB);
  CHECK(handle_size_for_block(16_MiB, 2_GiB) == 4_MiB);
  CHECK(handle_size_for_block(256_MiB, 100_MiB) == page_bytes);
}

TEST_CASE("pages: only a large heap maps ahead, and by no more than a handle") {
  CHECK(growth_for(2_MiB, 0, 32_MiB) == 2_MiB);
  CHECK(growth_for(2_MiB, 20_GiB, 32_MiB) == 32_MiB);
  CHECK(growth_for(2_MiB, 20_GiB, 2_MiB) == 2_MiB);
  CHECK(growth_for(34_MiB, 20_GiB, 32_MiB) == 34_MiB);
}

}  // namespace
}  // namespace cudapool::test
