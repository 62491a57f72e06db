// The work that the driver is spared, from which a report prices what the pool saved.
#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

TEST_CASE("the driver is spared new pages only where it would have needed them") {
  FakeMachine machine{16_GiB};
  machine.malloc(512);
  for (int round = 0; round < 11; ++round) {
    machine.free(machine.malloc(8_MiB));
    machine.free(machine.malloc(4_KiB));
  }
  const Spared spared = machine.figures().spared;
  CHECK(spared.mappings == 10);
  CHECK(spared.mapped_bytes == 80_MiB);
}

TEST_CASE("the price of a call is the least that the driver took, by the call and by the byte") {
  Account account;
  account.note_price(2_MiB, 9'000'000);
  account.note_price(2_MiB, 1'000'000);
  account.note_price(64_MiB, 2'000'000);
  const Price price = account.figures(Kind::device, {}).least_price;
  CHECK(price.per_call == Approx(0.001));
  CHECK(price.per_byte * 64_MiB == Approx(0.002));
}

TEST_CASE("the driver's async pool would grow again only after the program has waited") {
  const bool waits = GENERATE(false, true);
  FakeMachine machine{16_GiB};
  auto& stream = machine.add_stream();
  for (int round = 0; round < 11; ++round) {
    machine.free_on(machine.malloc_on(64_MiB, stream), stream);
    if (waits) machine.synchronize(stream);
  }
  CHECK(machine.figures(Kind::async).spared.mapped_bytes == (waits ? 640_MiB : 0));
}

TEST_CASE("a wait for one of several streams in turn lets the driver's pool give back its share") {
  DefaultPoolModel model;
  const auto round = [&] {
    for (const std::uint32_t stream : {1, 2, 3, 4}) {
      model.hold(128_MiB);
      model.program_waited(StreamId{stream}, 0, 0);
    }
  };
  round();
  CHECK(model.held() == 0);
  round();
  CHECK(model.held() == 96_MiB);
}

}  // namespace
}  // namespace cudapool::test
