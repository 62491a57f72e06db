// What the allocator decides on a few generated programs, against a record. A change that is meant
// to alter decisions comes with new lines for decisions.txt, which the failure prints.
#include <random>
#include <sstream>

#include "test/catch.hpp"
#include "test/unit/fake_machine.hpp"
#include "test/unit/source_file.hpp"

namespace cudapool::test {
namespace {

struct Scenario {
  const char* name;
  Bytes card;
  Bytes largest;        // sizes are log-uniform from 256 bytes to this
  std::size_t live;     // blocks, at the top of each breath
  std::size_t streams;  // 0: plain calls only
  std::uint8_t arenas = 1;
  bool mixed = false;  // plain calls beside the async ones
  Options options = {};
};

Options with(void (*change)(Options&)) {
  Options options;
  change(options);
  return options;
}

class GeneratedProgram {
 public:
  explicit GeneratedProgram(const Scenario& scenario)
      : scenario_{scenario}, machine_{scenario.card, scenario.options}, choices_(scenario.arenas) {
    while (streams_.size() < scenario.streams) streams_.push_back(&machine_.add_stream());
    for (std::uint8_t arena = 0; arena < scenario.arenas; ++arena) choices_[arena].arena = arena;
  }

  // Twenty seconds on the allocator's clock.
  std::string run() {
    for (int step = 1; step <= 20'000; ++step) {
      if (step % 250 == 0) machine_.allocator->tick(std::chrono::milliseconds{step});
      if (step % 4999 == 0) note(machine_.free_bytes());
      FakeMachine::Stream* stream = pick_stream();
      const std::size_t target = step / 7000 % 2 == 0 ? scenario_.live : scenario_.live / 8 + 1;
      below(2 * target) >= live_.size() ? allocate(stream) : free(stream);
    }
    return summary();
  }

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  void note(std::uint64_t value) { digest_ = (digest_ ^ value) * 0x100000001b3 + (digest_ >> 40U); }

  FakeMachine::Stream* pick_stream() {
    if (streams_.empty() || (scenario_.mixed && below(2) == 0)) return nullptr;
    FakeMachine::Stream* stream = streams_[below(streams_.size())];
    if (below(4) == 0) stream->done = stream->queued;
    return stream;
  }

  void allocate(const FakeMachine::Stream* stream) {
    const Bytes octave = Bytes{256} << below(std::bit_width(scenario_.largest / 512));
    const Bytes size = octave + below(octave);
    auto& choice = choices_[below(choices_.size())];
    const Address address = stream != nullptr ? machine_.malloc_on(size, *stream, choice)
                                              : machine_.malloc(size, choice);
    note(raw(address));
    if (address != Address{}) live_.push_back(address);
  }

  void free(FakeMachine::Stream* stream) {
    std::swap(live_[below(live_.size())], live_.back());
    if (stream != nullptr) ++stream->queued;
    const bool freed =
        stream != nullptr ? machine_.free_on(live_.back(), *stream) : machine_.free(live_.back());
    if (!freed) FAIL("a free was refused");
    live_.pop_back();
    note(machine_.model.used_bytes());
  }

  std::string summary() {
    const Figures plain = machine_.figures(Kind::device);
    const Figures async = machine_.figures(Kind::async);
    std::ostringstream line;
    line << scenario_.name << ": " << plain.driver_allocations + async.driver_allocations
         << " driver allocations, " << plain.failures + async.failures << " failures, "
         << machine_.model.peak_bytes() / 1_MiB << " MiB, " << machine_.polls << " polls, "
         << machine_.events << " events, " << machine_.waits << " waits, digest " << std::hex
         << digest_ << '\n';
    return line.str();
  }

  const Scenario& scenario_;
  FakeMachine machine_;
  std::vector<ArenaChoice> choices_;
  std::vector<FakeMachine::Stream*> streams_;
  std::vector<Address> live_;
  std::mt19937_64 random_{11};
  std::uint64_t digest_ = 0;
};

TEST_CASE("the allocator decides as it is recorded to") {
  const std::vector<Scenario> scenarios{
      {"plain", 80_GiB, 64_MiB, 500, 0},
      {"plain, huge blocks", 16_GiB, 4_GiB, 12, 0},
      {"plain, full card", 2_GiB, 64_MiB, 500, 0},
      {"plain, four arenas", 80_GiB, 64_MiB, 500, 0, 4},
      {"one stream", 80_GiB, 64_MiB, 2000, 1},
      {"one stream, small card", 4_GiB, 32_MiB, 800, 1},
      {"32 streams", 80_GiB, 16_MiB, 64, 32},
      {"100 streams, small blocks", 4_GiB, 1_MiB, 300, 100},
      {"mixed, three arenas, full card", 2_GiB, 64_MiB, 400, 6, 3, true},
      {"mixed, reserve", 2_GiB, 64_MiB, 400, 3, 2, true,
       with([](Options& options) { options.size.bytes = 1536_MiB; })},
      {"mixed, limit and small cache", 16_GiB, 64_MiB, 200, 3, 1, true, with([](Options& options) {
         options.limit = Amount{.bytes = 1_GiB};
         options.cache = Amount{.bytes = 64_MiB};
       })},
      {"mixed, pages, full card", 2_GiB, 64_MiB, 400, 3, 2, true,
       with([](Options& options) { options.backing = BackingChoice::pages; })},
      {"mixed, async not pooled", 2_GiB, 64_MiB, 400, 3, 1, true,
       with([](Options& options) { options.pools.async = false; })},
  };
  std::string decided;
  for (const Scenario& scenario : scenarios) decided += GeneratedProgram{scenario}.run();
  INFO("decided:\n" << decided);
  CHECK((decided == source_file("test/unit/decisions.txt")));
}

}  // namespace
}  // namespace cudapool::test
