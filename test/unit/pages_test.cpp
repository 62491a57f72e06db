// What only a heap of pages does.
#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

Options with_pages() {
  Options options;
  options.backing = BackingChoice::pages;
  return options;
}

TEST_CASE("pages: blocks lie side by side, and freed neighbours serve a larger one") {
  FakeMachine machine{16_GiB, with_pages()};
  const Address first = machine.malloc(3_MiB);
  const Address second = machine.malloc(3_MiB);
  CHECK(second == first + 3_MiB);
  machine.free(first);
  machine.free(second);
  CHECK(machine.malloc(6_MiB) == first);
  CHECK(machine.malloc(1_MiB + 1) == first + 6_MiB);
  CHECK(machine.figures().reserved_bytes == 8_MiB);
}

TEST_CASE("pages: a hole between live blocks gives its pages to a block that it can't hold") {
  FakeMachine machine{1_GiB, with_pages()};
  std::vector<Address> blocks(10);
  for (Address& block : blocks) block = machine.malloc(100_MiB);
  for (std::size_t index = 0; index < blocks.size(); index += 2) machine.free(blocks[index]);
  CHECK(machine.has_memory(machine.malloc(500_MiB), 500_MiB));
  for (std::size_t index = 1; index < blocks.size(); index += 2)
    CHECK(machine.has_memory(blocks[index], 100_MiB));
}

TEST_CASE("pages: the search for pages to give back passes no hole that has none") {
  FakeMachine machine{80_GiB, with_pages()};
  std::vector<Address> blocks(2000);
  for (Address& block : blocks) block = machine.malloc(3_MiB);
  // Early handles are small, so only the later holes are made.
  for (std::size_t index = 500; index + 1 < blocks.size(); index += 2) machine.free(blocks[index]);
  machine.reclaim(machine.plain, {});
  REQUIRE(machine.figures().at_exit.holes > 500);
  machine.plain.pool->arenas().for_each([](PoolArena& arena) HOLDING(arena.lock) {
    CHECK(arena.unmappable_holes().find([](const Block&) { return true; }) == nullptr);
  });
}

TEST_CASE("pages: a reserve outlasts decay, and one live block doesn't pin it") {
  Options options = with_pages();
  options.size.bytes = 900_MiB;
  FakeMachine machine{1_GiB, options};
  machine.free(machine.malloc(800_MiB));
  const Address small = machine.malloc(512);
  machine.allocator->tick(seconds{60});
  CHECK(machine.figures().reserved_bytes == 900_MiB);
  CHECK(machine.figures().driver_allocations == 1);
  CHECK(machine.malloc_on(1000_MiB, machine.add_stream()) != Address{});
  CHECK(machine.has_memory(small, 512));
}

TEST_CASE("pages: those that a busy stream keeps reusing stay, and their neighbours decay") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  machine.free_on(machine.malloc_on(1_GiB, stream), stream);
  for (int tick = 1; tick <= 28; ++tick) {
    for (const Bytes size : {40_MiB, 64_MiB}) {
      stream.done = stream.queued++;
      machine.free_on(machine.malloc_on(size, stream), stream);
    }
    machine.allocator->tick(milliseconds{250 * tick});
    if (tick == 16) CHECK(machine.figures(Kind::async).reserved_bytes == 1_GiB);
  }
  CHECK(machine.figures(Kind::async).reserved_bytes <= 128_MiB);
  CHECK(machine.figures(Kind::async).driver_allocations == 1);
}

TEST_CASE("pages: the cache's size holds at a plain free, and at a wait for an async one") {
  Options options = with_pages();
  options.cache = Amount{.bytes = 64_MiB};
  FakeMachine machine{16_GiB, options};
  auto& stream = machine.add_stream();
  if (GENERATE(true, false)) {
    machine.free(machine.malloc(1_GiB));
  } else {
    ++stream.queued;
    machine.free_on(machine.malloc_on(1_GiB, stream), stream);
    CHECK(machine.model.used_bytes() == 1_GiB);
    machine.synchronize(stream);
  }
  CHECK(machine.model.used_bytes() == 64_MiB);
}

TEST_CASE("pages: a release threshold holds off decay, and not running out") {
  FakeMachine machine{2_GiB};
  auto& stream = machine.add_stream();
  machine.allocator->set_threshold(machine.async, 128_MiB);
  machine.free_on(machine.malloc_on(200_MiB, stream), stream);
  machine.allocator->tick(seconds{60});
  CHECK(machine.model.used_bytes() == 128_MiB);
  CHECK(machine.malloc(2_GiB) != Address{});
}

TEST_CASE("pages: a trim keeps its minimum, and reading the free memory gives nothing back") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  machine.free_on(machine.malloc_on(1_GiB, stream), stream);
  CHECK(machine.free_bytes() == 16_GiB);
  CHECK(machine.model.used_bytes() == 1_GiB);
  machine.reclaim(machine.async, {.keep = 100_MiB, .spares_reserve = true});
  CHECK(machine.model.used_bytes() == 128_MiB);
}

TEST_CASE("pages: they go with their context, and a free that was waiting changes nothing") {
  FakeMachine machine{16_GiB, with_pages()};
  machine.malloc(512);
  const Address block = machine.malloc(100_MiB);
  Claim waiting = machine.allocator->claim(block, Side::device);
  machine.allocator->drop(machine.plain);
  CHECK(machine.model.used_bytes() == 0);
  CHECK(machine.figures().dropped_blocks == 2);
  REQUIRE(machine.malloc(100_MiB) == block);
  machine.allocator->finish(waiting);
  CHECK(machine.figures().live_bytes == 100_MiB);
  CHECK(machine.plain.pool->invariant());
}

TEST_CASE("pages: those that the driver won't unmap stay usable") {
  FakeMachine machine{16_GiB, with_pages()};
  const Address block = machine.malloc(100_MiB);
  machine.free(block);
  machine.refuses_release = true;
  machine.allocator->tick(seconds{60});
  CHECK(machine.malloc(100_MiB) == block);
  CHECK(machine.figures().driver_allocations == 1);
}

TEST_CASE("pages: only idle bytes in a handle with a live block count as stranded") {
  FakeMachine machine{16_GiB, with_pages()};
  machine.free(machine.malloc(128_MiB));
  machine.malloc(40_MiB);
  const Fragmentation now = machine.figures().at_exit;
  CHECK(now.idle_bytes == 88_MiB);
  CHECK(now.stranded_bytes == 24_MiB);
  CHECK(now.map.starts_with("#####"));
  CHECK(now.map.ends_with("....."));
}

}  // namespace
}  // namespace cudapool::test
