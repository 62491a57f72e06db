#include <future>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace {
bool host_is_full = false;
}  // namespace

// The form with which a slab grows.
void* operator new(std::size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return host_is_full ? nullptr : operator new(bytes, alignment);
}

namespace cudapool::test {
namespace {

using std::chrono::milliseconds;

Options with_size(Bytes bytes) {
  Options options;
  options.size.bytes = bytes;
  return options;
}

TEST_CASE("a freed block serves the next request without the driver") {
  FakeMachine machine{16_GiB};
  const Bytes size = GENERATE(Bytes{1}, 1_MiB, 1_MiB + 1, 300_MiB);
  const Address first = machine.malloc(size);
  REQUIRE(machine.free(first));
  CHECK(machine.malloc(size) == first);
  CHECK(machine.figures().driver_allocations == 1);
}

TEST_CASE("the smallest hole that fits is taken") {
  FakeMachine machine{16_GiB};
  std::vector<Address> holes;
  for (const Bytes size : {64_KiB, 16_KiB, 32_KiB}) {
    holes.push_back(machine.malloc(size));
    machine.malloc(512);
  }
  for (const Address hole : holes) machine.free(hole);
  CHECK(machine.malloc(20_KiB) == holes[2]);
}

TEST_CASE("neighbouring holes merge, but never across chunks") {
  FakeMachine machine{16_GiB};
  std::vector<Address> blocks(8);
  for (Address& block : blocks) block = machine.malloc(512_KiB);
  for (const std::size_t index : {0, 2, 1, 3, 7, 5, 6, 4}) machine.free(blocks[index]);
  const Fragmentation now = machine.figures().at_exit;
  CHECK(now.holes == 2);
  CHECK(now.largest_hole_bytes == 2_MiB);
  CHECK(now.fragmentation() == 0.5);
  CHECK(now.stranded_bytes == 0);
}

TEST_CASE("a second free, an interior pointer and the wrong call are refused") {
  FakeMachine machine{16_GiB};
  const Address block = machine.malloc(4_KiB);
  const Address neighbour = machine.malloc(4_KiB);
  CHECK(machine.allocator->claim(block + 512, Side::device).found == Found::invalid);
  CHECK(machine.allocator->claim(block, Side::host).found == Found::invalid);
  CHECK(machine.allocator->claim(Address{4096}, Side::device).found == Found::foreign);
  CHECK(machine.allocator->claim(Address{~Bytes{0}}, Side::device).found == Found::foreign);

  Claim first = machine.allocator->claim(block, Side::device);
  CHECK(machine.allocator->claim(block, Side::device).found == Found::invalid);
  CHECK(machine.malloc(4_KiB) != block);
  machine.allocator->finish(first);
  CHECK_FALSE(machine.free(block));
  CHECK(machine.free(neighbour));
}

TEST_CASE("the address of a block that has merged away names the block that now covers it") {
  FakeMachine machine{16_GiB};
  const Address first = machine.malloc(4_KiB);
  const Address second = machine.malloc(4_KiB);
  machine.malloc(4_KiB);
  machine.free(second);
  machine.free(first);
  REQUIRE(machine.malloc(8_KiB) == first);
  Address covering{};
  machine.allocator->inspect(second, [&](Block& block, Source&) { covering = block.address(); });
  CHECK(covering == first);
  CHECK_FALSE(machine.free(second));
  CHECK(machine.free(first));
}

TEST_CASE("a small block never pins a large chunk") {
  FakeMachine machine{1_GiB};
  machine.free(machine.malloc(100_MiB));
  machine.malloc(512);
  machine.malloc(2_MiB);
  CHECK(machine.malloc(1_GiB - 4_MiB) != Address{});
}

TEST_CASE("what large chunks could strand stays under 3% of the card") {
  FakeMachine machine{4_GiB};
  std::vector<Address> blocks(60);
  for (int round = 0; round < 2; ++round) {
    for (Address& block : blocks) block = machine.malloc(30_MiB);
    for (const Address block : blocks) machine.free(block);
  }
  for (Address& block : blocks) block = machine.malloc(12_MiB);
  CHECK(machine.figures().at_exit.stranded_bytes > 0);
  CHECK(machine.malloc(4_GiB * 97 / 100 - blocks.size() * 12_MiB) != Address{});
}

TEST_CASE("running out gives back idle memory of every kind, and the reserve") {
  FakeMachine machine{1_GiB, with_size(256_MiB)};
  auto& stream = machine.add_stream();
  machine.free(machine.malloc(1_MiB));
  ++stream.queued;
  machine.free_on(machine.malloc_on(100_MiB, stream), stream);
  CHECK(machine.malloc(1_GiB) != Address{});
  CHECK(machine.figures().failures == 0);
  CHECK(machine.malloc(512) == Address{});
  CHECK(machine.figures().failures == 1);
}

TEST_CASE("a request larger than the card fails without emptying the cache") {
  FakeMachine machine{1_GiB};
  machine.free(machine.malloc(8_MiB));
  CHECK(machine.malloc(GENERATE(2_GiB, ~Bytes{0} - 100, ~Bytes{0})) == Address{});
  CHECK(machine.figures().reserved_bytes == 8_MiB);
}

TEST_CASE("the reserve serves small and large blocks, and outlasts decay") {
  FakeMachine machine{16_GiB, with_size(1_GiB)};
  const Address small = machine.malloc(700);
  const Address large = machine.malloc(900_MiB + 1);
  CHECK(raw(large) % 2_MiB == 0);
  machine.free(small);
  machine.free(large);
  machine.allocator->tick(milliseconds{60'000});
  CHECK(machine.figures().driver_allocations == 1);
  CHECK(machine.figures().reserved_bytes == 1_GiB);
}

TEST_CASE("a reserve in use serves the other kind of memory rather than let it run out") {
  FakeMachine machine{1_GiB, with_size(1000_MiB)};
  auto& stream = machine.add_stream();
  const bool plain_first = GENERATE(true, false);
  plain_first ? machine.malloc(512) : machine.malloc_on(512, stream);
  const Address guest = plain_first ? machine.malloc_on(500_MiB, stream) : machine.malloc(500_MiB);
  CHECK(guest != Address{});
  // A reserve of pages just gives them up.
  CHECK(machine.figures(Kind::device).live_bytes == (plain_first ? 500_MiB + 512 : 500_MiB));
}

TEST_CASE("a thread that comes while the reserve is being made waits for it") {
  FakeMachine machine{1_GiB, with_size(1_GiB)};
  std::future<Address> second;
  machine.on_acquire = [&] {
    machine.on_acquire = nullptr;
    second = std::async(std::launch::async, [&] {
      ArenaChoice own;
      return machine.malloc(16_MiB, own);
    });
    second.wait_for(milliseconds{50});
  };
  CHECK(machine.malloc(16_MiB) != Address{});
  CHECK(second.get() != Address{});
  CHECK(machine.figures().driver_allocations == 1);
  CHECK(machine.figures().reserved_bytes == 1_GiB);
}

TEST_CASE("remainders that no block may use don't hide an idle chunk that fits") {
  FakeMachine machine{16_GiB};
  std::vector<Address> blocks(40);
  for (Address& block : blocks) block = machine.malloc(20_MiB);
  for (const Address block : blocks) machine.free(block);
  for (Address& block : blocks) block = machine.malloc(18_MiB);
  for (int round = 0; round < 100; ++round) {
    for (const Address block : {machine.malloc(2_MiB), machine.malloc(2_MiB)}) machine.free(block);
  }
  CHECK(machine.figures().driver_allocations == 42);
}

TEST_CASE("a cycle of sizes that keeps missing teaches the cache to hold them all") {
  FakeMachine machine{16_GiB};
  for (int round = 0; round < 300; ++round) {
    for (const Bytes size : {256_MiB, 512_MiB, 1_GiB}) machine.free(machine.malloc(size));
  }
  CHECK(machine.figures().driver_allocations < 45);
}

TEST_CASE("one pool's stale cache doesn't use up the allowance of another") {
  Options options;
  options.cache = Amount{.bytes = 256_MiB};
  FakeMachine machine{16_GiB, options};
  auto& stream = machine.add_stream();
  const auto use = [&](bool plain, Bytes size) {
    plain ? machine.free(machine.malloc(size))
          : machine.free_on(machine.malloc_on(size, stream), stream);
  };
  const bool plain_is_stale = GENERATE(true, false);
  use(plain_is_stale, 256_MiB);
  for (int round = 1; round <= 100; ++round) {
    if (round < 4) machine.allocator->tick(milliseconds{round * 250});
    use(!plain_is_stale, 16_MiB);
  }
  CHECK(machine.figures(plain_is_stale ? Kind::async : Kind::device).driver_allocations <= 3);
}

TEST_CASE("the allowance holds with no decay, for plain memory freed on a stream") {
  Options options;
  options.cache = Amount{};
  options.decay.reset();
  FakeMachine machine{16_GiB, options};
  machine.free_on(machine.malloc(64_MiB), machine.add_stream());
  machine.allocator->tick(milliseconds{250});
  CHECK(machine.figures().reserved_bytes == 0);
}

TEST_CASE("a limit acts as a smaller card") {
  Options options;
  options.limit = Amount{.bytes = 256_MiB};
  options.pools.device = GENERATE(true, false);
  FakeMachine machine{16_GiB, options};
  machine.free(machine.malloc(20_MiB));
  CHECK(machine.allocator->reclaimer().usage(machine.device).total == 256_MiB);
  CHECK(machine.allocator->reclaimer().usage(machine.device).free == 256_MiB);
  CHECK(machine.malloc(250_MiB) != Address{});
  CHECK(machine.malloc(8_MiB) == Address{});
}

TEST_CASE("the cache holds no more than it is allowed") {
  Options options;
  options.cache = Amount{.bytes = GENERATE(Bytes{0}, 20_MiB)};
  FakeMachine machine{16_GiB, options};
  std::vector<Address> blocks(10);
  for (Address& block : blocks) block = machine.malloc(10_MiB);
  for (const Address block : blocks) machine.free(block);
  CHECK(machine.figures().reserved_bytes == options.cache->bytes);
}

TEST_CASE("the automatic cache holds no more than the driver has free") {
  FakeMachine machine{1_GiB};
  std::vector<Address> blocks(30);
  for (int round = 0; round < 2; ++round) {
    for (Address& block : blocks) block = machine.malloc(32_MiB);
    for (const Address block : blocks) machine.free(block);
  }
  CHECK(machine.figures().reserved_bytes == 512_MiB);
}

TEST_CASE("a huge block goes straight back unless it is asked for again") {
  FakeMachine machine{16_GiB};
  machine.free(machine.malloc(4_GiB));
  CHECK(machine.figures().reserved_bytes == 0);
  machine.free(machine.malloc(4_GiB));
  CHECK(machine.figures().reserved_bytes == 4_GiB);
}

TEST_CASE("idle memory decays once it has gone unused, however busy the GPU is") {
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  machine.free(machine.malloc(8_MiB));
  machine.allocator->tick(milliseconds{4000});
  machine.free(machine.malloc(200_MiB));
  ++stream.queued;
  machine.allocator->tick(milliseconds{5000});
  CHECK(machine.figures().reserved_bytes == 200_MiB);
  machine.allocator->tick(milliseconds{9000});
  CHECK(machine.figures().reserved_bytes == 0);
}

TEST_CASE("behind a busy GPU, the program's next free does the decay") {
  FakeMachine machine{16_GiB};
  ++machine.add_stream().queued;
  const Address small = machine.malloc(512);
  machine.malloc(512);
  machine.free(machine.malloc(8_MiB));
  machine.allocator->tick(milliseconds{5000});
  machine.free(small);
  CHECK(machine.figures().reserved_bytes == 2_MiB);
}

TEST_CASE("a chunk that the driver won't take back stays usable") {
  FakeMachine machine{16_GiB};
  const Address block = machine.malloc(8_MiB);
  machine.free(block);
  machine.refuses_release = true;
  machine.allocator->tick(milliseconds{9000});
  CHECK(machine.malloc(8_MiB) == block);
  CHECK(machine.plain.pool->invariant());
}

TEST_CASE("it stays usable when the host has no memory either") {
  FakeMachine machine{16_GiB};
  const Address block = machine.malloc(8_MiB);
  machine.free(block);
  machine.refuses_release = true;
  machine.malloc(512);
  // Meanwhile another thread uses up the spare nodes.
  machine.on_release = [&] {
    host_is_full = true;
    while (Allocator::try_allocate(machine.plain, {512}, machine.choice) != Address{}) continue;
  };
  machine.reclaim(machine.plain);
  host_is_full = false;
  CHECK(machine.malloc(8_MiB) == block);
  CHECK(machine.plain.pool->invariant());
}

TEST_CASE("the driver may call back while it takes a chunk") {
  FakeMachine machine{16_GiB};
  machine.free(machine.malloc(64_MiB));
  machine.on_release = [&] {
    machine.on_release = nullptr;
    machine.malloc(4_KiB);
  };
  machine.allocator->tick(milliseconds{9000});
  CHECK(machine.figures().live_blocks == 1);
  CHECK(machine.figures().reserved_bytes == 2_MiB);
}

TEST_CASE("blocks are aligned even if the driver's chunks are not") {
  Options options;
  options.alignment = GENERATE(64_KiB, 2_MiB);
  FakeMachine machine{16_GiB, options};
  machine.misalignment = 512;
  for (const Bytes size : {Bytes{1}, Bytes{700}, 3_MiB}) {
    const Address block = machine.malloc(size);
    CHECK(raw(block) % options.alignment == 0);
    CHECK(machine.free(block));
  }
  machine.reclaim(machine.plain);
  CHECK(machine.model.used_bytes() == 0);
}

TEST_CASE("a large exported block is never reused, and its chunk goes back") {
  FakeMachine machine{16_GiB};
  machine.free(machine.malloc(6_MiB));
  const Address shared = machine.malloc(2_MiB);
  const Address neighbour = machine.malloc(2_MiB);
  machine.allocator->inspect(shared, [](Block& block, Source&) { block.exported = true; });
  machine.free(shared);
  const Address next = machine.malloc(2_MiB);
  CHECK(next != shared);
  machine.free(neighbour);
  CHECK(machine.figures().reserved_bytes == 2_MiB);
}

TEST_CASE("a thread knows whether it holds an arena") {
  FakeMachine machine{16_GiB};
  CHECK_FALSE(HeldLock::any());
  machine.plain.pool->arenas().for_each([&](PoolArena&) { CHECK(HeldLock::any()); });
}

TEST_CASE("a context's end drops its blocks, which count as never freed") {
  FakeMachine machine{16_GiB};
  const Address block = machine.malloc(3_MiB);
  Claim under_way = machine.allocator->claim(machine.malloc(1000), Side::device);
  machine.allocator->drop(machine.plain);
  machine.allocator->finish(under_way);
  const Figures figures = machine.figures();
  CHECK(figures.dropped_bytes == 3_MiB + 1000);
  CHECK(figures.live_bytes == 0);
  CHECK(figures.live_blocks == 0);
  CHECK(figures.reserved_bytes == 0);
  CHECK(machine.allocator->claim(block, Side::device).found == Found::foreign);
}

TEST_CASE("the shape at the peak is that of the peak, not of the exit") {
  FakeMachine machine{16_GiB};
  const Address first = machine.malloc(256_KiB);
  const Address second = machine.malloc(256_KiB);
  machine.free(first);
  const Address third = machine.malloc(1_MiB);
  machine.free(second);
  machine.free(third);
  const Figures figures = machine.figures();
  CHECK(figures.peak_live_bytes == 1280_KiB);
  CHECK(figures.at_peak.idle_bytes == 768_KiB);
  CHECK(figures.at_peak.stranded_bytes == 768_KiB);
  CHECK(figures.at_peak.holes == 2);
  CHECK(figures.at_peak.largest_hole_bytes == 512_KiB);
  CHECK(figures.at_peak.map ==
        std::string(7, '.') + '+' + std::string(37, '#') + std::string(15, '.'));
  CHECK(figures.at_exit.map == std::string(60, '.'));
}

TEST_CASE("small blocks made between large ones don't split the reserve") {
  Options options;
  options.size.bytes = 1_GiB;
  FakeMachine machine{16_GiB, options};
  const Address large = machine.malloc(400_MiB);
  REQUIRE(machine.malloc(512) != Address{});
  REQUIRE(machine.free(large));
  REQUIRE(machine.malloc(1000_MiB) != Address{});
  CHECK(machine.figures().peak_reserved_bytes == 1_GiB);
}

TEST_CASE("a peak of long ago no longer sets the size of the cache") {
  FakeMachine machine{80_GiB};
  REQUIRE(machine.free(machine.malloc(8_GiB)));
  for (int second = 1; second <= 120; ++second) {
    machine.allocator->tick(std::chrono::seconds{second});
  }
  for (Bytes size = 100_MiB; size <= 200_MiB; size += 10_MiB) {
    REQUIRE(machine.free(machine.malloc(size)));
  }
  CHECK(machine.figures().reserved_bytes <= 280_MiB);
}

}  // namespace
}  // namespace cudapool::test
