#include <random>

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

TEST_CASE("a block serves a stream that has waited for a later event, and not an earlier one") {
  FakeMachine machine{16_GiB};
  auto& one = machine.add_stream();
  auto& other = machine.add_stream();
  const bool is_later = GENERATE(true, false);
  const FakeMachine::Event earlier = machine.record(one);
  const Address block = freed_behind_work(machine, one);
  machine.wait_for(other, is_later ? machine.record(one) : earlier);
  CHECK((machine.malloc_on(8_MiB, other) == block) == is_later);
}

TEST_CASE("a producer and a consumer that wait for each other hold one buffer") {
  FakeMachine machine{16_GiB};
  auto& producer = machine.add_stream();
  auto& consumer = machine.add_stream();
  for (int round = 0; round < 100; ++round) {
    const Address buffer = machine.malloc_on(64_MiB, producer);
    machine.wait_for(consumer, machine.record(producer));
    machine.free_on(buffer, consumer);
    machine.wait_for(producer, machine.record(consumer));
  }
  CHECK(machine.figures(Kind::async).peak_reserved_bytes == 64_MiB);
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
  machine.malloc_on(2_MiB, one);  // keeps the two from merging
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

TEST_CASE(
    "a full card maps the pages that a busy stream has freed again, and never blocks the host") {
  FakeMachine machine{1_GiB};
  auto& stream = machine.add_stream();
  auto& taker = GENERATE(true, false) ? stream : machine.add_stream();
  std::vector<Address> blocks(10);
  for (Address& block : blocks) block = machine.malloc_on(100_MiB, stream);
  ++stream.queued;
  for (std::size_t index = 0; index < blocks.size(); index += 2)
    machine.free_on(blocks[index], stream);
  const Address large = machine.malloc_on(480_MiB, taker);
  CHECK(machine.has_memory(large, 480_MiB));
  CHECK(machine.has_memory(blocks[0], 1000_MiB));
  CHECK(machine.waits == 0);
  CHECK((&taker == &stream || taker.follows[&stream] == stream.queued));

  machine.synchronize(stream);
  machine.synchronize(taker);
  machine.allocator->tick(std::chrono::seconds{1});
  machine.reclaim(machine.async, {});
  CHECK_FALSE(machine.has_memory(blocks[0], 1000_MiB));
  CHECK(machine.model.used_bytes() == machine.figures(Kind::async).reserved_bytes);
}

TEST_CASE("on a full card a stream waits for another rather than run out") {
  FakeMachine machine{4_MiB};
  auto& stream = machine.add_stream();
  std::vector<Address> blocks(4);
  for (Address& block : blocks) block = machine.malloc_on(1_MiB, stream);
  ++stream.queued;
  machine.free_on(blocks[1], stream);
  auto& other = machine.add_stream();
  CHECK(machine.malloc_on(1_MiB, other) == blocks[1]);
  CHECK(other.follows[&stream] == stream.queued);
  CHECK(machine.waits == 0);
}

TEST_CASE("on a full card a plain block waits for the streams that have freed pages") {
  FakeMachine machine{1_GiB};
  freed_behind_work(machine, machine.add_stream(), 100_MiB);
  CHECK(machine.malloc(1000_MiB) != Address{});
  CHECK(machine.waits == 1);
}

TEST_CASE("many busy streams don't each pin a page") {
  FakeMachine machine{4_GiB};
  for (int task = 0; task < 500; ++task) {
    auto& stream = machine.add_stream();
    ++stream.queued;
    REQUIRE(machine.malloc_on(4_KiB, stream) != Address{});
  }
  CHECK(machine.model.used_bytes() < 4_GiB / 100);
}

TEST_CASE("streams that replace their blocks at random keep hitting") {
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

}  // namespace
}  // namespace cudapool::test
