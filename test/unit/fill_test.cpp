// How full a card gets before random churn first fails, and the bounds on what is lost.
#include <cmath>
#include <random>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

struct Mix {
  Bytes smallest = 0;
  Bytes largest = 0;
  std::size_t streams = 0;  // 0: plain calls only
  bool is_varied = false;   // sizes are log-uniform, and some blocks are exported
};

// Replaces blocks at random while their sum slowly rises. The GPU lags behind.
class Churn {
 public:
  Churn(FakeMachine& machine, Mix mix, std::uint64_t seed)
      : machine_{machine}, mix_{mix}, random_{seed} {
    while (streams_.size() < mix.streams) streams_.push_back(&machine.add_stream());
  }

  // The live bytes and the request that failed.
  Bytes until_full() {
    while (allocate()) {
      if (random_() % 8 != 0) free();
    }
    return live_bytes_ + request_;
  }
  [[nodiscard]] std::size_t live_blocks() const { return live_.size(); }
  [[nodiscard]] Bytes request() const { return request_; }

 private:
  struct Live {
    Address address;
    Bytes size;
  };

  FakeMachine::Stream* pick_stream() {
    if (streams_.empty()) return nullptr;
    FakeMachine::Stream* stream = streams_[random_() % streams_.size()];
    if (random_() % 4 == 0) stream->done = stream->queued;
    return stream;
  }

  bool allocate() {
    const double share = std::uniform_real_distribution<>{}(random_);
    const auto [low, high] = std::pair<double, double>{mix_.smallest, mix_.largest};
    request_ = static_cast<Bytes>(mix_.is_varied ? low * std::pow(high / low, share)
                                                 : low + (high - low) * share);
    const FakeMachine::Stream* stream = mix_.is_varied && is_plain ? nullptr : pick_stream();
    const Address address =
        stream != nullptr ? machine_.malloc_on(request_, *stream) : machine_.malloc(request_);
    if (address == Address{}) return false;
    if (mix_.is_varied && random_() % 8 == 0) {
      machine_.allocator->inspect(
          address, [](Block& block, Source&) { block.exported = !block.chunk->is_range(); });
    }
    live_.push_back({address, request_});
    live_bytes_ += request_;
    return true;
  }

  void free() {
    std::swap(live_[random_() % live_.size()], live_.back());
    FakeMachine::Stream* stream = pick_stream();
    if (stream != nullptr) ++stream->queued;
    stream != nullptr ? machine_.free_on(live_.back().address, *stream)
                      : machine_.free(live_.back().address);
    live_bytes_ -= live_.back().size;
    live_.pop_back();
  }

 public:
  bool is_plain = false;  // with streams: they only free

 private:
  FakeMachine& machine_;
  Mix mix_;
  std::mt19937_64 random_;
  std::vector<FakeMachine::Stream*> streams_;
  std::vector<Live> live_;
  Bytes live_bytes_ = 0;
  Bytes request_ = 0;
};

TEST_CASE("churn fills what is left of a card nearly to the top") {
  struct Case {
    Mix mix;
    Bytes room;
    double least_share;
  };
  const auto [mix, room, least_share] = GENERATE(values<Case>({
      {{128_KiB, 1_MiB, 2}, 1_GiB, 0.90},
      {{128_KiB, 1_MiB, 32}, 1_GiB, 0.90},
      {{1_MiB, 8_MiB, 8}, 2_GiB, 0.90},
      {{4_MiB, 256_MiB, 1}, 8_GiB, 0.92},
      {{4_MiB, 256_MiB, 32}, 8_GiB, 0.92},
      {{1_MiB, 128_MiB, 0}, 8_GiB, 0.96},
  }));
  const std::uint64_t seed = GENERATE(1, 2);
  CAPTURE(mix.smallest, mix.largest, mix.streams, seed);
  FakeMachine machine{80_GiB};
  REQUIRE(machine.malloc(80_GiB - room) != Address{});
  const Bytes reached = Churn{machine, mix, seed}.until_full();
  CHECK(static_cast<double>(reached) / static_cast<double>(room) >= least_share);
}

// The idle bytes of a pool's large band, and of its small one.
std::array<Bytes, 2> idle_by_band(Pool& pool) {
  std::array<Bytes, 2> idle{};
  pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
    for (const Arena::Chunks* chunks : {&arena.busy_chunks(), &arena.idle_chunks()}) {
      for (const Chunk& chunk : *chunks) {
        for (const Block& block : chunk.blocks) {
          if (block.state != State::live && block.state != State::gap)
            idle.at(static_cast<std::size_t>(chunk.band)) += block.size;
        }
      }
    }
  });
  return idle;
}

TEST_CASE("when a call runs out, nothing is idle that the driver could take, within the bounds") {
  enum Backed { chunks, plain_pages, async };
  const Backed backed = GENERATE(chunks, plain_pages, async);
  const std::uint64_t seed = GENERATE(range(1, 9));
  CAPTURE(backed, seed);
  constexpr Bytes card = 4_GiB;
  Options options;
  options.backing = backed == plain_pages ? BackingChoice::pages : BackingChoice::chunks;
  FakeMachine machine{card, options};
  Churn churn{machine, {4_KiB, 16_MiB << seed % 4, seed * seed, true}, seed};
  churn.is_plain = backed != async;
  churn.until_full();

  const Fragmentation left = machine.figures(backed == async ? Kind::async : Kind::device).at_exit;
  CHECK(left.idle_bytes == left.stranded_bytes);
  CHECK(machine.model.free_bytes() < round_up(churn.request(), page_bytes));
  if (backed == chunks) {
    CHECK(idle_by_band(*machine.plain.pool)[static_cast<std::size_t>(Band::large)] <= card / 40);
  }
}

}  // namespace
}  // namespace cudapool::test
