// When streams share idle blocks, at the price of polling the driver, and when the pool grows.
#include <random>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

// Streams take turns to replace their one block, on a GPU that keeps up with them.
class Turns {
 public:
  Turns(FakeMachine& machine, std::size_t streams, Bytes smallest, Bytes largest)
      : machine_{machine}, held_(streams), sizes_{smallest, largest} {
    while (streams_.size() < streams) streams_.push_back(&machine.add_stream());
  }

  double polls_for_each_allocation() {
    constexpr std::size_t turns = 8192;
    const int before = machine_.polls;
    for (std::size_t turn = 0; turn < turns; ++turn) {
      Address& block = held_[turn % held_.size()];
      if (block != Address{}) machine_.free_on(block, *streams_[turn % held_.size()]);
      block = machine_.malloc_on(sizes_(random_), *streams_[turn % held_.size()]);
      if (block == Address{}) FAIL("out of memory");
    }
    return static_cast<double>(machine_.polls - before) / turns;
  }

 private:
  FakeMachine& machine_;
  std::vector<FakeMachine::Stream*> streams_;
  std::vector<Address> held_;
  std::uniform_int_distribution<Bytes> sizes_;
  std::mt19937_64 random_{7};
};

TEST_CASE("streams that take turns soon stop polling the driver about each other") {
  const std::size_t streams = GENERATE(3, 12, 32);
  const Bytes largest = GENERATE(900_KiB, 8_MiB, 16_MiB);
  CAPTURE(streams, largest);
  FakeMachine machine{80_GiB};
  Turns turns{machine, streams, largest / 8, largest};
  turns.polls_for_each_allocation();
  const auto calls = machine.figures(Kind::async).driver_allocations;
  CHECK(turns.polls_for_each_allocation() < 1.0 / 8);
  CHECK(machine.figures(Kind::async).driver_allocations - calls < 30);
  CHECK(machine.async.pool->stock().bytes() < 3 * streams * largest + 32_MiB);
}

TEST_CASE("misses take from the other streams in turn") {
  FakeMachine machine{16_GiB};
  auto& taker = machine.add_stream();
  auto& one = machine.add_stream();
  auto& other = machine.add_stream();
  const Address first = machine.malloc_on(8_MiB, one);
  const Address second = machine.malloc_on(8_MiB, other);
  machine.free_on(first, one);
  machine.free_on(second, other);
  const Address taken = machine.malloc_on(8_MiB, taker);
  machine.free_on(taken, taken == first ? one : other);
  CHECK(machine.malloc_on(8_MiB, taker) == (taken == first ? second : first));
}

// One stream allocates, and many others take turns to free.
void hand_on(FakeMachine& machine, Bytes size) {
  auto& producer = machine.add_stream();
  std::vector<FakeMachine::Stream*> consumers(12);
  for (auto& consumer : consumers) consumer = &machine.add_stream();
  for (std::size_t round = 0; round < 4000; ++round)
    machine.free_on(machine.malloc_on(size, producer), *consumers[round % consumers.size()]);
}

TEST_CASE("the pool grows by 1/64 of the card to save polls, and no more") {
  FakeMachine machine{8_GiB};
  hand_on(machine, 4_MiB);
  CHECK(machine.async.pool->stock().bytes() > 8_GiB / 64);
  CHECK(machine.async.pool->stock().bytes() <= 4_MiB + 32_MiB + 8_GiB / 64);
}

TEST_CASE("driver calls for each allocation stay level however many streams are busy") {
  const std::size_t streams = GENERATE(2, 32, 1000);
  const Bytes largest = GENERATE(512_KiB, 4_MiB, 64_MiB);
  CAPTURE(streams, largest);
  FakeMachine machine{80_GiB};
  std::vector<FakeMachine::Stream*> busy;
  while (busy.size() < streams) busy.push_back(&machine.add_stream());
  std::mt19937_64 random{3};
  constexpr std::size_t allocations = 3000;
  for (std::size_t turn = 0; turn < allocations; ++turn) {
    FakeMachine::Stream& stream = *busy[turn % streams];
    const Address block = machine.malloc_on(largest / 8 + random() % (largest / 2), stream);
    REQUIRE(block != Address{});
    ++stream.queued;
    machine.free_on(block, stream);
  }
  const auto growths = machine.figures(Kind::async).driver_allocations;
  CHECK(machine.polls + machine.events + growths < 5 * allocations);
}

TEST_CASE("streams go on sharing where growth would cost more than the polls") {
  Options options;
  Bytes size = 8_MiB;
  Bytes others = 0;
  SECTION("large blocks") { size = 64_MiB; }
  SECTION("a crowded card") { others = 78_GiB; }
  SECTION("a small cache") { options.cache = Amount{.bytes = 8_MiB}; }
  FakeMachine machine{80_GiB, options};
  if (others != 0) REQUIRE(machine.malloc(others) != Address{});
  hand_on(machine, size);
  CHECK(machine.figures(Kind::async).driver_allocations == 1);
}

TEST_CASE("what busy streams needed at once is kept for their next round") {
  FakeMachine machine{80_GiB};
  std::vector<FakeMachine::Stream*> busy;
  while (busy.size() < 4) busy.push_back(&machine.add_stream());
  // One block is live at a time, but the GPU works on all four.
  const auto round = [&] {
    for (FakeMachine::Stream* stream : busy) {
      const Address block = machine.malloc_on(256_MiB, *stream);
      ++stream->queued;
      machine.free_on(block, *stream);
    }
    for (FakeMachine::Stream* stream : busy) machine.synchronize(*stream);
    return machine.figures(Kind::async).driver_allocations;
  };
  CHECK(round() == 4);
  CHECK(round() == 4);
  CHECK(machine.figures(Kind::async).peak_reserved_bytes == 4 * 256_MiB);
}

TEST_CASE("pages move to the arena that keeps borrowing them, but not for a few loans") {
  FakeMachine machine{80_GiB};
  auto& stream = machine.add_stream();
  ArenaChoice earlier{.arena = 1};
  machine.free_on(machine.malloc_on(128_MiB, stream, earlier), stream);
  machine.synchronize(stream);
  const auto misses_in = [&](int allocations) {
    int misses = 0;
    for (int count = 0; count < allocations; ++count) {
      Address block = Allocator::try_allocate(machine.async, {128_MiB, stream.id}, machine.choice);
      if (block == Address{}) {
        ++misses;
        block = machine.malloc_on(128_MiB, stream);
      }
      machine.free_on(block, stream);
    }
    return misses;
  };
  CHECK(misses_in(100) == 100);
  CHECK(machine.figures(Kind::async).driver_allocations == 1);
  misses_in(1000);
  CHECK(misses_in(100) == 0);
  CHECK(machine.figures(Kind::async).peak_reserved_bytes <= 128_MiB + 32_MiB);
}

}  // namespace
}  // namespace cudapool::test
