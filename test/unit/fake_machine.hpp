// An allocator over a model of a card, with streams that move only when the test says so.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "profile/ledger/ledger.hpp"
#include "tools/replay/card_model.hpp"

namespace cudapool::test {

class FakeMachine final : public Card, public Backing, public PageBacking, public Progress {
 public:
  // Work is numbered. An event is the number of the last work before it.
  struct Stream {
    std::uint64_t queued = 0;
    std::uint64_t done = 0;
    StreamId id = StreamId::none;
    // Its later work comes after that much of each other stream's.
    std::map<const Stream*, std::uint64_t> follows{};
    std::multimap<std::uint64_t, std::pair<Stream*, std::uint64_t>> waits{};  // by its own work
  };
  struct Event {
    Stream* stream = nullptr;
    std::uint64_t work = 0;
    Point point{};
    std::map<const Stream*, std::uint64_t> follows{};
  };

  explicit FakeMachine(Bytes capacity, Options options = {})
      : model{capacity},
        allocator{std::make_unique<Allocator>(std::move(options), *this, 64_GiB)},
        ledger{*allocator, [] { return Moment{}; }},
        device{allocator->add_device(*this, 0, {capacity, capacity})},
        context{allocator->timeline().open({this})},
        plain{allocator->add_source(device, Kind::device, {this, this}, context)},
        async{allocator->add_source(device, Kind::async, {this, this})} {}

  Stream& add_stream() {
    std::unique_lock guard{mutex_};
    Stream& stream = streams_.emplace_back();
    // The allocator calls the machine with its own locks held.
    guard.unlock();
    stream.id = allocator->timeline().open({this, &stream}, context);
    return stream;
  }

  // Address 0 if the card is full.
  Address malloc(Bytes bytes, ArenaChoice& own) { return serve(plain, {bytes}, own); }
  Address malloc(Bytes bytes) { return malloc(bytes, choice); }
  Address malloc_on(Bytes bytes, const Stream& stream, ArenaChoice& own) {
    return serve(async, {bytes, stream.id}, own);
  }
  Address malloc_on(Bytes bytes, const Stream& stream) { return malloc_on(bytes, stream, choice); }

  bool free(Address address) {
    Claim claim = allocator->claim(address, Side::device);
    if (claim.found == Found::forwarded) release(address, true);
    if (claim.source != nullptr) allocator->finish(claim);
    return claim.source != nullptr;
  }
  bool free_on(Address address, const Stream& stream) {
    const Freed freed = allocator->free_on(address, stream.id);
    return freed.found == Found::foreign ? free(address) : freed.source != nullptr;
  }

  Event record(Stream& stream) {
    return {&stream, stream.queued, allocator->timeline().point(stream.id), stream.follows};
  }
  void wait_for(Stream& stream, const Event& event) {
    stream.follows[event.stream] = std::max(stream.follows[event.stream], event.work);
    for (const auto& [other, work] : event.follows)
      stream.follows[other] = std::max(stream.follows[other], work);
    stream.waits.emplace(++stream.queued, std::pair{event.stream, event.work});
    if (event.point.stream != StreamId::none) allocator->timeline().follow(stream.id, event.point);
  }
  // With all that it waits for.
  static void run(Stream& stream, std::uint64_t work) {
    stream.done = std::max(stream.done, work);
    while (!stream.waits.empty() && stream.waits.begin()->first <= work) {
      const auto [other, awaited] = stream.waits.extract(stream.waits.begin()).mapped();
      run(*other, awaited);
    }
  }
  void synchronize(Stream& stream) {
    run(stream, stream.queued);
    allocator->synchronized(stream.id, allocator->timeline().close_epoch());
  }

  bool is_spilled(Address address) const {
    bool is_in_spill = false;
    allocator->inspect(address, [&](Block&, Source& holder) { is_in_spill = holder.is_spill(); });
    return is_in_spill;
  }
  Bytes free_bytes() { return allocator->reclaimer().usage(device).free; }
  Figures figures(Kind kind = Kind::device) { return ledger.survey().figures(device, kind); }

  Grant acquire(Bytes bytes) override {
    if (const auto callback = on_acquire) callback();
    const std::lock_guard guard{mutex_};
    const auto address = model.allocate(bytes + misalignment);
    if (!address) return {Status::out_of_memory, {}};
    return {Status::ok, Address{*address + misalignment}};
  }
  bool release(Address address, bool /*may_wait*/) override {
    if (const auto callback = on_release) callback();
    const std::lock_guard guard{mutex_};
    return !refuses_release && model.release(raw(address) - misalignment);
  }

  Address reserve(Bytes bytes) override { return Address{next_range_.fetch_add(bytes)}; }
  void unreserve(Address /*address*/, Bytes /*bytes*/) override {}
  Status map_on_host(Address address, Bytes bytes) override {
    const std::lock_guard guard{mutex_};
    add_mapping(address, {bytes, 0});
    return Status::ok;
  }
  Status map(Address address, Bytes bytes, Bytes handle_bytes) override {
    if (const auto callback = on_acquire) callback();
    const std::lock_guard guard{mutex_};
    if (bytes > model.free_bytes()) return Status::out_of_memory;
    for (Bytes done = 0; done < bytes; done += handle_bytes) {
      const Bytes size = std::min(handle_bytes, bytes - done);
      add_mapping(address + done, {size, model.allocate(size).value_or(0)});
    }
    return Status::ok;
  }
  bool map_again(Address to, Address from, Bytes bytes) override {
    if (on_map_again) on_map_again(to, from, bytes);
    const std::lock_guard guard{mutex_};
    if (mappings_.at(from).bytes != bytes) std::abort();
    add_mapping(to, mappings_.at(from));
    return true;
  }
  bool unmap(Address address, Bytes bytes) override {
    if (const auto callback = on_release) callback();
    if (refuses_release) return false;
    if (on_unmap) on_unmap(address, bytes);
    const std::lock_guard guard{mutex_};
    while (bytes != 0) {
      const Mapping mapping = mappings_.at(address);
      if (mapping.bytes > bytes) std::abort();
      mappings_.erase(address);
      if (--references_[mapping.handle] == 0) model.release(mapping.handle);
      address = address + mapping.bytes;
      bytes -= mapping.bytes;
    }
    return true;
  }
  // Whether there are pages under all of it, if it lies in a range.
  bool has_memory(Address address, Bytes bytes) {
    if (raw(address) < first_range) return true;
    const std::lock_guard guard{mutex_};
    auto mapping = mappings_.upper_bound(address);
    if (mapping == mappings_.begin()) return false;
    Address end = (--mapping)->first;
    for (; mapping != mappings_.end() && mapping->first == end && end < address + bytes; ++mapping)
      end = end + mapping->second.bytes;
    return end >= address + bytes;
  }
  std::size_t mapping_count() const { return mappings_.size(); }

  Usage usage() override {
    ++usage_readings;
    const std::lock_guard guard{mutex_};
    return {model.free_bytes(), model.capacity()};
  }
  void trim_driver_pools(bool /*may_wait*/) override {}
  std::optional<Bytes> ask_neighbours() override { return on_ask ? on_ask() : std::nullopt; }
  Bytes host_room(Bytes spilled) override { return minus_or_zero(free_ram, spilled); }
  // Each driver call takes a millisecond.
  std::chrono::nanoseconds now() override { return std::chrono::milliseconds{++readings_}; }

  bool idle(const NativeStream& native) override {
    ++polls;
    if (native.handle != nullptr) return own(native).done == own(native).queued;
    return std::all_of(streams_.begin(), streams_.end(),
                       [](const Stream& stream) { return stream.done == stream.queued; });
  }
  bool dormant() override { return true; }
  bool mark(const NativeStream& native, Marker& marker, bool /*late*/) override {
    if (native.handle == nullptr) return false;
    ++events;
    if (marker == nullptr) {
      const std::lock_guard guard{mutex_};
      marker = &events_.emplace_back();
    }
    *static_cast<Event*>(marker) = {&own(native), own(native).queued, {}, own(native).follows};
    return true;
  }
  bool reached(const NativeStream& native, Marker marker) override {
    ++polls;
    return own(native).done >= static_cast<Event*>(marker)->work;
  }
  bool order_after(const NativeStream& native, Marker marker) override {
    ++orderings;
    wait_for(own(native), *static_cast<Event*>(marker));
    return true;
  }
  void discard(const NativeStream& /*native*/, Marker /*marker*/) override {}
  bool wait(const NativeStream& /*native*/) override {
    ++waits;
    for (Stream& stream : streams_) stream.done = stream.queued;
    return true;
  }

  CardModel model;
  std::unique_ptr<Allocator> allocator;
  Ledger ledger;
  Device& device;
  StreamId context;
  Source& plain;
  Source& async;
  ArenaChoice choice;

  Bytes misalignment = 0;
  bool refuses_release = false;
  Bytes free_ram = 64_GiB;
  std::function<std::optional<Bytes>()> on_ask;
  std::function<void()> on_acquire;
  std::function<void()> on_release;
  std::function<void(Address, Bytes)> on_unmap;
  std::function<void(Address to, Address from, Bytes)> on_map_again;
  std::atomic<int> events{0};
  std::atomic<int> orderings{0};
  std::atomic<int> waits{0};
  std::atomic<int> polls{0};
  std::atomic<int> usage_readings{0};

  Address serve(Source& source, const Request& request, ArenaChoice& own) {
    return allocator->allocate(source, request, own, [&] { return acquire(request.bytes); })
        .address;
  }
  void reclaim(const Source& source, const ReclaimGoal& goal = {.spares_reserve = true}) {
    allocator->reclaimer().reclaim(*source.pool, goal);
  }

 private:
  struct Mapping {
    Bytes bytes;
    std::uint64_t handle;
  };
  static constexpr Bytes first_range = Bytes{1} << 48U;

  void add_mapping(Address address, Mapping mapping) {
    if (!mappings_.emplace(address, mapping).second) std::abort();
    ++references_[mapping.handle];
  }
  static Stream& own(const NativeStream& native) { return *static_cast<Stream*>(native.handle); }

  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::deque<Event> events_;
  std::atomic<Bytes> next_range_{first_range};
  std::map<Address, Mapping> mappings_;
  std::map<std::uint64_t, int> references_;
  std::atomic<int> readings_{0};
};

}  // namespace cudapool::test
