#include "tools/replay/replay.hpp"

#include <random>

#include "test/catch.hpp"

namespace cudapool {
namespace {

class Listed final : public TraceReader {
 public:
  explicit Listed(std::vector<Event> events) : events_{std::move(events)} {}
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  bool read(Event& event) override {
    if (next_ == events_.size()) return false;
    event = events_[next_++];
    return true;
  }

  std::vector<Event> events_;
  std::size_t next_ = 0;
};

Event allocation(std::uint64_t address, Bytes bytes, std::uint64_t thread = 1) {
  return {.thread = thread, .address = Address{address}, .bytes = bytes};
}
Event plain_free(std::uint64_t address) {
  return {.action = Action::free, .address = Address{address}};
}

Figures replayed_figures(std::vector<Event> events, const ReplaySetup& setup = {}) {
  Listed trace{std::move(events)};
  return replay(trace, setup).report.pools.at(0).figures;
}

// A block is freed on stream 1, and after `between` another is wanted on stream 2.
std::uint64_t chunks_after(const std::vector<Event>& between) {
  std::vector<Event> events{
      {.kind = Kind::async, .stream = 1, .address = Address{1}, .bytes = 4_MiB},
      {.action = Action::mark, .stream = 1},
      {.action = Action::free, .flags = Event::ordered, .stream = 1, .address = Address{1}}};
  events.insert(events.end(), between.begin(), between.end());
  events.push_back({.kind = Kind::async, .stream = 2, .address = Address{2}, .bytes = 4_MiB});
  return replayed_figures(events).driver_allocations;
}

struct Accountant : ReplayObserver {
  void acquired(const Reservation& one) override {
    held[one.address] = one.bytes;
    peak = std::max(peak, reserved += one.bytes);
  }
  void returned(const Reservation& one) override { reserved -= held.extract(one.address).mapped(); }
  void placed(const Event& event, Address address) override { check_inside(event, address); }
  void removed(const Event& event, Address address) override { check_inside(event, address); }
  void check_inside(const Event& event, Address address) {
    const auto after = held.upper_bound(address);
    REQUIRE(after != held.begin());
    REQUIRE(address + event.bytes <= std::prev(after)->first + std::prev(after)->second);
  }

  std::map<Address, Bytes> held;
  Bytes reserved = 0;
  Bytes peak = 0;
};

}  // namespace

TEST_CASE("a replay reuses a block on another stream only once the trace shows it has passed") {
  CHECK(chunks_after({}) == 2);
  CHECK(chunks_after({{.action = Action::synchronize, .stream = 1}}) == 1);
  CHECK(chunks_after({{.action = Action::idle, .stream = 1}}) == 1);
  CHECK(chunks_after({{.action = Action::reached, .stream = 1}}) == 2);
  CHECK(chunks_after({{.action = Action::room, .time_us = 2'000'000}}) == 1);
}

TEST_CASE("a free that another thread's allocation overtook is not taken for the new block's") {
  const Figures figures =
      replayed_figures({allocation(1, 100, 1), allocation(1, 200, 2), plain_free(1)});
  CHECK(figures.live_bytes == 200);
  CHECK(figures.peak_live_bytes == 200);
}

TEST_CASE("a recorded failure that would now succeed leaves nothing live") {
  const Figures figures = replayed_figures({{.action = Action::fail, .bytes = 8_MiB}});
  CHECK((figures.allocations == 1 && figures.failures == 0 && figures.live_bytes == 0));
}

TEST_CASE("a log with no ticks decays by its own times") {
  Event later = allocation(1, 8_MiB);
  CHECK(replayed_figures({later, plain_free(1), later}).driver_allocations == 1);
  const Event first = later;
  later.time_us = 6'000'000;
  CHECK(replayed_figures({first, plain_free(1), later}).driver_allocations == 2);
}

TEST_CASE("an observer sees every block inside memory that is held, and the reserved bytes") {
  std::mt19937 random{2};
  std::vector<Event> events;
  for (int step = 0; step < 1000; ++step) {
    const std::uint64_t address = 1 + random() % 30;
    events.push_back(plain_free(address));
    events.push_back(allocation(address, 1 + random() % (Bytes{1} << (10 + random() % 17))));
    if (step == 500) events.push_back({.action = Action::end_pool});
  }
  for (const bool pooled : {true, false}) {
    ReplaySetup setup;
    setup.options.pools.device = pooled;
    Listed trace{events};
    Accountant accountant;
    const Figures figures = replay(trace, setup, &accountant).report.pools.at(0).figures;
    CHECK(accountant.peak == figures.peak_reserved_bytes);
    CHECK(accountant.reserved == figures.reserved_bytes);
    CHECK(figures.dropped_blocks > 0);
  }
}

}  // namespace cudapool
