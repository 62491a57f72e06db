// The ladder: what goes straight back, the neighbours, and the host.
#include <future>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

Options with_spill(Bytes bytes) {
  Options options;
  options.spill.bytes = bytes;
  return options;
}

TEST_CASE("a large release goes back whole, until the program has taken as much again") {
  Options options;
  options.backing = GENERATE(BackingChoice::chunks, BackingChoice::pages);
  const bool is_async = GENERATE(false, true);
  FakeMachine machine{16_GiB, options};
  auto& stream = machine.add_stream();
  const auto take_and_free = [&] {
    std::vector<Address> blocks(100);
    for (Address& block : blocks)
      block = is_async ? machine.malloc_on(100_MiB, stream) : machine.malloc(100_MiB);
    for (const Address block : blocks)
      is_async ? machine.free_on(block, stream) : machine.free(block);
    machine.synchronize(stream);
    return machine.model.used_bytes();
  };
  CHECK(take_and_free() == 0);
  CHECK(take_and_free() >= 7_GiB);
}

TEST_CASE("memory that decay is giving back counts as free") {
  FakeMachine machine{16_GiB};
  machine.free(machine.malloc(1_GiB));
  std::future<Bytes> free;
  machine.on_release = [&] {
    free = std::async(std::launch::async, [&] { return machine.free_bytes(); });
    free.wait_for(std::chrono::milliseconds{50});
  };
  machine.allocator->tick(std::chrono::seconds{60});
  CHECK(free.get() == 16_GiB);
}

TEST_CASE("what a framework's cache frees goes back, however often it has been taken again") {
  FakeMachine machine{16_GiB};
  for (int round = 0; round < 3; ++round) {
    Claim claim = machine.allocator->claim(machine.malloc(20_MiB), Side::device);
    claim.makes_room = true;
    machine.allocator->finish(claim);
    CHECK(machine.model.used_bytes() == 0);
  }
}

TEST_CASE("neighbours are asked when the card is full, and not when the limit is") {
  Options options;
  const bool at_limit = GENERATE(false, true);
  if (at_limit) options.limit = Amount{.bytes = 512_MiB};
  FakeMachine machine{1_GiB, options};
  const auto theirs = machine.model.allocate(900_MiB);
  int requests = 0;
  machine.on_ask = [&] {
    ++requests;
    return std::optional{machine.model.release(theirs.value_or(0)) ? 900_MiB : 0};
  };
  CHECK((machine.malloc(600_MiB) == Address{}) == at_limit);
  CHECK(requests == (at_limit ? 0 : 1));
}

TEST_CASE("what doesn't fit spills in part, leaves room for code, and goes with its free") {
  FakeMachine machine{1_GiB, with_spill(4_GiB)};
  auto& stream = machine.add_stream();
  const bool is_async = GENERATE(false, true);
  const auto take = [&](Bytes bytes) {
    return is_async ? machine.malloc_on(bytes, stream) : machine.malloc(bytes);
  };
  take(600_MiB);
  const Address spilled = take(2_GiB);
  CHECK(machine.has_memory(spilled, 2_GiB));
  CHECK(machine.model.free_bytes() == room_for_code(1_GiB));
  const SpillFigures figures = machine.device.spill_figures();
  CHECK(figures.bytes == 600_MiB + 1_GiB + room_for_code(1_GiB));
  CHECK(figures.needed_bytes == 600_MiB + 2_GiB);

  is_async ? machine.free_on(spilled, stream) : machine.free(spilled);
  machine.synchronize(stream);
  CHECK(machine.device.spilled_bytes() == 0);
  CHECK_FALSE(machine.is_spilled(take(300_MiB)));
  CHECK(machine.figures(is_async ? Kind::async : Kind::device).failures == 0);
}

TEST_CASE("small blocks that spill share a page") {
  Options options = with_spill(4_GiB);
  options.limit = Amount{.bytes = 64_MiB};
  FakeMachine machine{1_GiB, options};
  machine.malloc(64_MiB);
  for (int block = 0; block < 100; ++block) CHECK(machine.is_spilled(machine.malloc(4_KiB)));
  CHECK(machine.device.spilled_bytes() == 2_MiB);
}

TEST_CASE("past the allowance or the RAM a request fails, and holds nothing") {
  const bool lacks_ram = GENERATE(false, true);
  FakeMachine machine{1_GiB, with_spill(lacks_ram ? 32_GiB : 100_MiB)};
  if (lacks_ram) machine.free_ram = 100_MiB;
  CHECK(machine.malloc(1200_MiB) == Address{});
  CHECK(machine.figures().failures == 1);
  CHECK((machine.model.used_bytes() == 0 && machine.device.budget().held() == 0));
  CHECK(machine.malloc(1100_MiB) != Address{});
}

TEST_CASE("a spill that is too small costs no request that the card could serve") {
  FakeMachine machine{1_GiB, with_spill(2_MiB)};
  CHECK(machine.malloc(1_GiB) != Address{});
  CHECK(machine.device.spilled_bytes() == 0);
}

TEST_CASE("spilled pages end with their context") {
  FakeMachine machine{1_GiB, with_spill(4_GiB)};
  machine.malloc(2_GiB);
  machine.allocator->drop(machine.plain);
  CHECK((machine.mapping_count() == 0 && machine.device.spilled_bytes() == 0));
  CHECK((machine.device.budget().held() == 0 && machine.figures().reserved_bytes == 0));
}

}  // namespace
}  // namespace cudapool::test
