// Random operations against a simple model of who owns each byte.
#include <barrier>
#include <cmath>
#include <map>
#include <random>
#include <thread>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"

namespace cudapool::test {
namespace {

Bytes random_size(std::mt19937_64& random, Bytes largest) {
  const double exponent = std::uniform_real_distribution<>{}(random);
  return static_cast<Bytes>(std::pow(static_cast<double>(largest), exponent));
}

// Ranges that are live, or that a stream's unfinished work may still touch.
class Model {
 public:
  // False if the new block overlaps one that it must not.
  bool take(Address address, Bytes size, const FakeMachine::Stream* stream) {
    const auto is_in_the_way = [&](const Range& old) {
      if (old.stream == nullptr) return true;
      if (old.stream == stream || old.stream->done >= old.work) return false;
      return stream == nullptr || !stream->follows.contains(old.stream) ||
             stream->follows.at(old.stream) < old.work;
    };
    if (std::ranges::any_of(cut_out(address, size), is_in_the_way, &Ranges::value_type::second))
      return false;
    ranges_[address] = {size, nullptr, 0};
    return true;
  }
  // False if the GPU may still touch any of it.
  bool unmap(Address address, Bytes size) {
    return std::ranges::all_of(cut_out(address, size), [](const auto& old) {
      return old.second.stream != nullptr && old.second.stream->done >= old.second.work;
    });
  }
  // Whatever touches the pages at one place touches them at the other.
  void map_again(Address to, Address from, Bytes size) {
    for (const auto& [address, range] : cut_out(from, size))
      ranges_[address] = ranges_[to + (address - from)] = range;
  }
  void free(Address address) { ranges_.erase(address); }
  void free_on(Address address, const FakeMachine::Stream& stream) {
    ranges_[address].stream = &stream;
    ranges_[address].work = stream.queued;
  }

 private:
  struct Range {
    Bytes size;
    const FakeMachine::Stream* stream;
    std::uint64_t work;
  };
  using Ranges = std::map<Address, Range>;

  void split_at(Address address) {
    const auto after = ranges_.lower_bound(address);
    if (after == ranges_.begin()) return;
    auto& [begin, range] = *std::prev(after);
    if (begin + range.size <= address) return;
    ranges_[address] = {begin + range.size - address, range.stream, range.work};
    range.size = address - begin;
  }
  Ranges cut_out(Address address, Bytes size) {
    split_at(address);
    split_at(address + size);
    Ranges taken{ranges_.lower_bound(address), ranges_.lower_bound(address + size)};
    ranges_.erase(ranges_.lower_bound(address), ranges_.lower_bound(address + size));
    return taken;
  }

  Ranges ranges_;
};

class RandomProgram {
 public:
  RandomProgram(std::uint64_t seed, const Options& options)
      : random_{seed}, machine_{2_GiB, options} {
    for (auto*& stream : streams_) stream = &machine_.add_stream();
    machine_.on_unmap = [this](Address address, Bytes size) {
      is_sound_ = model_.unmap(address, size) && is_sound_;
    };
    machine_.on_map_again = std::bind_front(&Model::map_again, &model_);
  }

  // False at the first fault.
  bool step(std::uint64_t number) {
    constexpr std::uint64_t steps_per_tick = 5000;
    if (number % steps_per_tick == 0)
      machine_.allocator->tick(std::chrono::milliseconds{number / 5});
    FakeMachine::Stream& stream = *streams_[random_() % streams_.size()];
    if (random_() % 16 == 0)
      machine_.run(stream, stream.done + random_() % (stream.queued - stream.done + 1));
    if (random_() % 32 == 0) event_ = machine_.record(stream);
    if (random_() % 32 == 0 && event_.stream != nullptr && event_.stream != &stream)
      machine_.wait_for(stream, event_);
    if (random_() % 512 == 0) machine_.synchronize(stream);
    // The live set breathes, so that the pool grows, fills the card and trims.
    const std::size_t target = number / 20'000 % 2 == 0 ? 1500 : 100;
    return (random_() % (2 * target) >= live_.size() ? allocate(stream) : free(stream)) &&
           is_sound_;
  }

  void check_end() {
    while (!live_.empty()) REQUIRE(free(*streams_[0]));
    for (const Kind kind : {Kind::device, Kind::async}) {
      CHECK(machine_.figures(kind).live_bytes == 0);
      CHECK(machine_.figures(kind).peak_live_bytes == peak_[static_cast<std::size_t>(kind)]);
    }
    for (const Source* source : {&machine_.plain, &machine_.async}) {
      machine_.reclaim(*source, {Budget::unlimited / 2, MayWait::for_streams});
      source->pool->arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
        if (source->pool->traits().returns_holes) return;
        CHECK(arena.busy_chunks().empty());
        CHECK(arena.idle_memory().blocks == arena.idle_chunks().size());
      });
      machine_.reclaim(*source, {});
    }
    CHECK(machine_.model.used_bytes() == 0);
    CHECK(machine_.mapping_count() == 0);
    CHECK(machine_.device.budget().strandable_bytes() == 0);
  }

  bool sound() { return machine_.plain.pool->invariant() && machine_.async.pool->invariant(); }

 private:
  struct Live {
    Address address;
    Bytes size;
    FakeMachine::Stream* stream;
    std::uint64_t work;
    Kind kind;
  };

  void finish_all() {
    for (auto* stream : streams_) stream->done = stream->queued;
  }
  Bytes& bytes_of(const Live& block) { return bytes_[static_cast<std::size_t>(block.kind)]; }

  bool allocate(FakeMachine::Stream& stream) {
    const Bytes size = random_size(random_, 32_MiB);
    const bool async = random_() % 2 == 0;
    const Address address = async ? machine_.malloc_on(size, stream) : machine_.malloc(size);
    // It may fail only once nothing idle is left to give back.
    if (address == Address{}) {
      return std::ranges::all_of(std::array{Kind::device, Kind::async}, [&](Kind kind) {
        const Fragmentation left = machine_.figures(kind).at_exit;
        return left.idle_bytes == left.stranded_bytes;
      });
    }
    // A block in the other kind's reserve is counted there.
    Kind kind = async ? Kind::async : Kind::device;
    machine_.allocator->inspect(address, [&](Block&, Source& source) { kind = source.kind; });
    const Live& block =
        live_.emplace_back(Live{address, size, async ? &stream : nullptr, stream.queued, kind});
    bytes_of(block) += size;
    Bytes& peak = peak_[static_cast<std::size_t>(kind)];
    peak = std::max(peak, bytes_of(block));
    return raw(address) % machine_.allocator->options().alignment == 0 &&
           machine_.has_memory(address, size) && model_.take(address, size, block.stream);
  }

  bool free(FakeMachine::Stream& stream) {
    std::swap(live_[random_() % live_.size()], live_.back());
    const Live block = live_.back();
    live_.pop_back();
    bytes_of(block) -= block.size;
    if (random_() % 64 == 0) {
      finish_all();
      model_.free(block.address);
      return machine_.free(block.address);
    }
    // A program frees on another stream only after the allocation has happened.
    if (block.stream != nullptr && block.stream != &stream) {
      machine_.run(*block.stream, block.work);
    }
    ++stream.queued;
    model_.free_on(block.address, stream);
    return machine_.free_on(block.address, stream);
  }

  std::mt19937_64 random_;
  FakeMachine machine_;
  std::array<FakeMachine::Stream*, 4> streams_{};
  Model model_;
  FakeMachine::Event event_;
  bool is_sound_ = true;
  std::vector<Live> live_;
  std::array<Bytes, 2> bytes_{};
  std::array<Bytes, 2> peak_{};
};

TEST_CASE("a million random operations never overlap, misalign or lose a byte", "[million]") {
  constexpr std::uint64_t steps_per_seed = 170'000;
  const std::uint64_t seed = GENERATE(1, 2, 3, 4, 5, 6);
  CAPTURE(seed);
  Options options;
  if (seed >= 5) options.backing = BackingChoice::pages;
  if (seed == 2 || seed == 6) options.size.bytes = 512_MiB;
  if (seed == 3) options.alignment = 256;
  if (seed == 4) options.cache = Amount{.bytes = 64_MiB};
  RandomProgram program{seed, options};
  for (std::uint64_t number = 0; number < steps_per_seed; ++number) {
    if (!program.step(number) || (number % 10'000 == 0 && !program.sound()))
      FAIL("at step " << number);
  }
  program.check_end();
}

TEST_CASE("threads that free each other's blocks keep the books, and the peak within 1%") {
  constexpr std::size_t thread_count = 6;
  constexpr std::size_t blocks_each = 400;
  Options options;
  options.backing = GENERATE(BackingChoice::chunks, BackingChoice::pages);
  FakeMachine machine{16_GiB, options};
  std::vector<std::vector<std::pair<Address, Bytes>>> blocks(thread_count);
  Bytes true_peak = 0;
  std::atomic<int> faults{0};
  std::barrier meet{thread_count, [&]() noexcept {
                      std::map<Address, Bytes> all;
                      for (const auto& own : blocks) all.insert(own.begin(), own.end());
                      Address end{};
                      Bytes live = 0;
                      for (const auto& block : all) {
                        if (block.first < end) ++faults;
                        end = block.first + block.second;
                        live += block.second;
                      }
                      if (!all.empty() && all.size() != thread_count * blocks_each) ++faults;
                      true_peak = std::max(true_peak, live);
                    }};

  const auto work = [&](std::size_t number) {
    std::mt19937_64 random{number};
    ArenaChoice choice{.arena = static_cast<std::uint8_t>(number / 2)};
    for (int round = 0; round < 10; ++round) {
      while (blocks[number].size() < blocks_each) {
        const Bytes size = random_size(random, 16_MiB);
        blocks[number].emplace_back(machine.malloc(size, choice), size);
      }
      meet.arrive_and_wait();
      auto& others = blocks[(number + 1) % thread_count];
      for (const auto& block : others) faults += machine.free(block.first) ? 0 : 1;
      others.clear();
      if (number == 0) machine.allocator->tick(std::chrono::seconds{round * 3});
      meet.arrive_and_wait();
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (std::size_t number = 0; number < thread_count; ++number)
      threads.emplace_back(work, number);
  }

  CHECK(faults == 0);
  CHECK(machine.plain.pool->invariant());
  const Figures figures = machine.figures();
  CHECK(figures.live_bytes == 0);
  CHECK(figures.allocations == figures.frees);
  CHECK(figures.peak_live_bytes == Approx(true_peak).epsilon(0.01));
  CHECK(machine.malloc(16_GiB) != Address{});
}

TEST_CASE("a reset of the high-water mark counts what another arena has held back") {
  FakeMachine machine{16_GiB};
  const Account& account = machine.device.account(Kind::device);
  REQUIRE(machine.free(machine.malloc(64_MiB)));
  ArenaChoice other{.arena = 1};
  REQUIRE(machine.malloc(1500, other) != Address{});
  REQUIRE(account.live() == 0);

  machine.ledger.survey().reset_high_water(machine.device, Kind::device);
  CHECK(account.high_water() == 1500);
  REQUIRE(machine.free(machine.malloc(6_MiB)));
  CHECK(account.high_water() == 6_MiB + 1500);
}

}  // namespace
}  // namespace cudapool::test
