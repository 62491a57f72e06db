#include <random>
#include <set>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

// A block that is pending behind work on `stream`.
Address freed_behind_work(FakeMachine& machine, FakeMachine::Stream& stream, Bytes size = 8_MiB) {
  const Address block = machine.malloc_on(size, stream);
  ++stream.queued;
  REQUIRE(machine.free_on(block, stream));
  return block;
}

TEST_CASE("a block freed on a stream serves that stream at once, with no event") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  const Address first = freed_behind_work(machine, stream);
  for (int round = 0; round < 100; ++round) CHECK(freed_behind_work(machine, stream) == first);
  CHECK(machine.events == 0);
}

TEST_CASE("a block freed on one stream is not handed to another until that work ends") {
  FakeMachine machine{16_GiB};
  auto& one = machine.add_stream();
  auto& other = machine.add_stream();
  const Address block = freed_behind_work(machine, one);
  CHECK(machine.malloc_on(8_MiB, other) != block);
  // Work that follows the late event doesn't hold the block back.
  one.done = one.queued++;
  CHECK(machine.malloc_on(8_MiB, other) == block);
  CHECK(machine.waits == 0);
}

TEST_CASE("a new async chunk is pending on its stream") {
  FakeMachine machine{16_GiB};
  auto& one = machine.add_stream();
  ++one.queued;
  machine.malloc_on(512, one);
  machine.malloc_on(512, machine.add_stream());
  CHECK(machine.figures(Kind::async).driver_allocations == 2);
}

TEST_CASE("a plain free doesn't clear what an async block inherited") {
  FakeMachine machine{16_GiB};
  auto& one = machine.add_stream();
  const Address block = freed_behind_work(machine, one);
  machine.free(machine.malloc_on(8_MiB, one));
  CHECK(machine.malloc_on(8_MiB, machine.add_stream()) != block);
}

TEST_CASE("an exported block that is freed on a stream goes back only when that work ends") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  const Address shared = machine.malloc(8_MiB);
  machine.allocator->inspect(shared, [](Block& block, Source&) { block.exported = true; });
  ++stream.queued;
  machine.free_on(shared, stream);
  machine.allocator->tick(std::chrono::milliseconds{250});
  CHECK(machine.figures().reserved_bytes == 8_MiB);
  stream.done = stream.queued;
  machine.allocator->tick(std::chrono::milliseconds{500});
  CHECK(machine.figures().reserved_bytes == 0);
}

TEST_CASE("plain memory freed on a stream waits for that stream") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  const Address block = machine.malloc(8_MiB);
  ++stream.queued;
  machine.free_on(block, stream);
  CHECK(machine.malloc(8_MiB) != block);
  stream.done = stream.queued;
  CHECK(machine.malloc(8_MiB) == block);
}

TEST_CASE("a wait that the program made settles the frees before it, and no later ones") {
  FakeMachine machine{16_GiB};
  Timeline& timeline = machine.allocator->timeline();
  auto& one = machine.add_stream();
  auto& other = machine.add_stream();
  const Address later = machine.malloc_on(16_MiB, one);
  const Address earlier = freed_behind_work(machine, one);
  const Epoch closed = timeline.close_epoch();
  machine.free_on(later, one);
  timeline.finished(GENERATE(true, false) ? one.id : machine.context, closed);
  CHECK(machine.malloc_on(8_MiB, other) == earlier);
  CHECK(machine.events == 0);
  CHECK(machine.malloc_on(16_MiB, other) != later);
}

TEST_CASE("a destroyed stream's blocks wait for its work, and its id is not reused till then") {
  FakeMachine machine{16_GiB};
  auto& gone = machine.add_stream();
  const Address block = freed_behind_work(machine, gone);
  machine.allocator->timeline().close(gone.id);
  auto& next = machine.add_stream();
  CHECK(next.id != gone.id);
  CHECK(machine.malloc_on(8_MiB, next) != block);
  gone.done = gone.queued;
  CHECK(machine.add_stream().id == gone.id);
  CHECK(machine.malloc_on(8_MiB, next) == block);
}

TEST_CASE("events come before a capture, and neither they nor waits fall into it") {
  FakeMachine machine{16_GiB};
  Timeline& timeline = machine.allocator->timeline();
  auto& stream = machine.add_stream();
  const Address older = machine.malloc_on(8_MiB, stream);
  freed_behind_work(machine, stream);
  timeline.begin_capture();
  CHECK(machine.events == 1);
  stream.done = stream.queued++;
  REQUIRE(machine.free_on(older, stream));
  timeline.poll(stream.id);
  timeline.wait(stream.id);
  CHECK(machine.events == 1);
  CHECK(machine.waits == 0);
  timeline.end_capture();
  timeline.wait(stream.id);
  CHECK(machine.waits == 1);
}

TEST_CASE("much pending memory gets one event, not one for each free") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  for (int round = 0; round < 100; ++round) freed_behind_work(machine, stream, 256_MiB);
  CHECK(machine.events == 1);
}

TEST_CASE("a full card gives pending chunks back in stream order before it blocks the host") {
  FakeMachine machine{1_GiB};
  auto& stream = machine.add_stream();
  freed_behind_work(machine, stream, 100_MiB);
  CHECK(machine.malloc_on(1000_MiB, machine.add_stream()) != Address{});
  CHECK(machine.waits == 0);
}

TEST_CASE("a full card waits for a stream rather than run out") {
  FakeMachine machine{4_MiB};
  auto& stream = machine.add_stream();
  std::vector<Address> blocks(4);
  for (Address& block : blocks) block = machine.malloc_on(1_MiB, stream);
  ++stream.queued;
  machine.free_on(blocks[1], stream);
  CHECK(machine.malloc_on(1_MiB, machine.add_stream()) == blocks[1]);
  CHECK(machine.waits == 1);
}

TEST_CASE("a full card waits for the streams that chunks went back on") {
  Options options;
  options.cache = Amount{};
  FakeMachine machine{1_GiB, options};
  freed_behind_work(machine, machine.add_stream(), 100_MiB);
  REQUIRE(machine.figures(Kind::async).reserved_bytes == 0);
  const auto needs_the_wait = [&] {
    return machine.waits == 0 ? Status::out_of_memory : Status::ok;
  };
  CHECK(machine.allocator->reclaimer().retry(machine.device, machine.device.budget(),
                                             needs_the_wait) == Status::ok);
}

TEST_CASE("many busy streams don't each pin a small chunk") {
  FakeMachine machine{4_GiB};
  for (int task = 0; task < 500; ++task) {
    auto& stream = machine.add_stream();
    ++stream.queued;
    REQUIRE(machine.malloc_on(4_KiB, stream) != Address{});
  }
  CHECK(machine.model.used_bytes() < 4_GiB / 100);
}

TEST_CASE("a few blocks in a large idle cache don't each pin a page of the driver's pool") {
  constexpr Bytes capacity = 80_GiB;
  FakeMachine machine{capacity};
  auto& stream = machine.add_stream();
  std::mt19937_64 random{1};
  const auto allocate = [&] { return machine.malloc_on(2_MiB * (1 + random() % 15), stream); };
  std::vector<Address> blocks(2000);
  for (Address& block : blocks) block = allocate();
  for (const Address block : blocks) machine.free_on(block, stream);

  std::set<Bytes> pages;
  for (int count = 0; count < 500; ++count) pages.insert(raw(allocate()) / PagePins::page_bytes);
  const Bytes pinned = pages.size() * PagePins::page_bytes;
  CHECK(pinned < machine.figures(Kind::async).live_bytes + capacity * 3 / 100);
}

TEST_CASE(
    "streams that replace their blocks at random keep hitting, however the pages are pinned") {
  constexpr int streams = 8;
  constexpr int rounds = 4000;
  FakeMachine machine{80_GiB};
  std::mt19937_64 random{1};
  struct Worker {
    FakeMachine::Stream* stream = nullptr;
    ArenaChoice choice;
    std::array<Address, 125> blocks{};
  };
  std::array<Worker, streams> workers;
  const auto allocate = [&](Worker& worker) {
    const Bytes octave = Bytes{256} << random() % 18;
    const Request request{octave + random() % octave, worker.stream->id};
    return machine.serve(machine.async, request, worker.choice);
  };
  for (std::uint8_t arena = 0; Worker & worker : workers) {
    worker.stream = &machine.add_stream();
    worker.choice.arena = arena++;
    for (Address& block : worker.blocks) block = allocate(worker);
  }
  const auto misses_after_churn = [&] {
    for (int step = 0; step < rounds * streams; ++step) {
      Worker& worker = workers[step % streams];
      Address& block = worker.blocks[random() % worker.blocks.size()];
      machine.free_on(block, *worker.stream);
      block = allocate(worker);
    }
    return machine.figures(Kind::async).driver_allocations;
  };
  const std::uint64_t warming_up = misses_after_churn();
  CHECK(misses_after_churn() - warming_up < rounds * streams / 100);
}

TEST_CASE("on a small card one pinned page doesn't turn the cache off") {
  constexpr int rounds = 2000;
  FakeMachine machine{1_GiB};
  auto& stream = machine.add_stream();
  std::mt19937_64 random{1};
  machine.malloc_on(512, stream);
  for (int round = 0; round < rounds; ++round)
    freed_behind_work(machine, stream, 1100_KiB + random() % 20_MiB);
  CHECK(machine.figures(Kind::async).driver_allocations < rounds / 20);
}

TEST_CASE("temporaries between lasting blocks don't let those pin more pages") {
  constexpr Bytes capacity = 80_GiB;
  FakeMachine machine{capacity};
  auto& stream = machine.add_stream();
  std::mt19937_64 random{1};
  const auto allocate = [&] { return machine.malloc_on(1100_KiB + random() % 6_MiB, stream); };
  std::vector<Address> blocks(9000);
  for (Address& block : blocks) block = allocate();
  for (const Address block : blocks) machine.free_on(block, stream);

  // The fake card rounds each chunk up, so its addresses are not those of the driver's pool.
  std::set<Bytes> pages;
  for (int count = 0; count < 3000; ++count) {
    const Address temporary = allocate();
    machine.allocator->inspect(allocate(), [&](const Block& block, Source&) {
      pages.insert(block.chunk->position / PagePins::page_bytes);
      pages.insert((block.chunk->position + block.chunk->size() - 1) / PagePins::page_bytes);
    });
    machine.free_on(temporary, stream);
  }
  const Bytes pinned = pages.size() * PagePins::page_bytes;
  const Bytes live = machine.figures(Kind::async).live_bytes;
  CHECK(pinned >= live);
  CHECK(pinned < live + capacity * 3 / 100);
}

TEST_CASE("a tick asks once what the card has free, so that a trace can hold the answer") {
  FakeMachine machine{16_GiB};
  machine.free(machine.malloc(8_MiB));
  freed_behind_work(machine, machine.add_stream());
  machine.usage_readings = 0;
  machine.allocator->tick(std::chrono::seconds{1});
  CHECK(machine.usage_readings == 1);
  machine.allocator->tick(std::chrono::seconds{2});
  CHECK(machine.usage_readings == 2);
}

TEST_CASE("under a limit the driver's pool keeps no spare") {
  Options options;
  options.limit = Amount{.bytes = 4_GiB};
  FakeMachine machine{16_GiB, options};
  auto& stream = machine.add_stream();
  for (Bytes size = 100_MiB; size < 200_MiB; size += 20_MiB)
    freed_behind_work(machine, stream, size);
  CHECK(machine.spare == 0);
}

TEST_CASE("the driver's pool keeps a spare only while the pool keeps missing") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  for (Bytes size = 100_MiB; size < 200_MiB; size += 20_MiB)
    freed_behind_work(machine, stream, size);
  CHECK(machine.spare > 0);
  machine.allocator->tick(std::chrono::seconds{6});
  CHECK(machine.spare == 0);
}

}  // namespace
}  // namespace cudapool::test
