// An allocator over a model of a card, with streams that move only when the test says so.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "allocator/pool/allocator.hpp"
#include "tools/replay/card_model.hpp"

namespace cudapool::test {

class FakeMachine final : public Card, public Backing, public Progress {
 public:
  // Work is numbered. An event is the number of the last work before it.
  struct Stream {
    std::uint64_t queued = 0;
    std::uint64_t done = 0;
    StreamId id = StreamId::none;
  };

  explicit FakeMachine(Bytes capacity, Options options = {})
      : model{capacity},
        allocator{std::make_unique<Allocator>(std::move(options), *this, 64_GiB, nobody)},
        device{allocator->add_device(*this, 0, {capacity, capacity})},
        context{allocator->timeline().open({this})},
        plain{allocator->add_source(device, Kind::device, this, context)},
        async{allocator->add_source(device, Kind::async, this)} {}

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
    if (claim.found == Found::forwarded) release(address, nullptr, true);
    if (claim.source != nullptr) allocator->finish(claim);
    return claim.source != nullptr;
  }
  bool free_on(Address address, const Stream& stream) {
    const Freed freed = allocator->free_on(address, stream.id);
    return freed.found == Found::foreign ? free(address) : freed.source != nullptr;
  }

  Bytes free_bytes() { return allocator->reclaimer().usage(device).free; }
  Figures figures(Kind kind = Kind::device) { return allocator->survey().figures(device, kind); }

  Grant acquire(Bytes bytes, const NativeStream* /*stream*/) override {
    if (const auto callback = on_acquire) callback();
    const std::lock_guard guard{mutex_};
    const auto address = model.allocate(bytes + misalignment);
    if (!address) return {Status::out_of_memory, {}};
    return {Status::ok, Address{*address + misalignment}};
  }
  bool release(Address address, const NativeStream* /*stream*/, bool /*may_wait*/) override {
    if (const auto callback = on_release) callback();
    const std::lock_guard guard{mutex_};
    return !refuses_release && model.release(raw(address) - misalignment);
  }

  Usage usage() override {
    ++usage_readings;
    const std::lock_guard guard{mutex_};
    return {model.free_bytes(), model.capacity()};
  }
  void keep_spare(Bytes bytes) override { spare = bytes; }
  void trim_spare(bool /*all*/) override {}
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
    marker = reinterpret_cast<Marker>(own(native).queued + 1);
    return true;
  }
  bool reached(const NativeStream& native, Marker marker) override {
    ++polls;
    return own(native).done + 1 >= reinterpret_cast<std::uint64_t>(marker);
  }
  void discard(const NativeStream& /*native*/, Marker /*marker*/) override {}
  bool wait(const NativeStream& /*native*/) override {
    ++waits;
    for (Stream& stream : streams_) stream.done = stream.queued;
    return true;
  }

  Observer nobody;
  CardModel model;
  std::unique_ptr<Allocator> allocator;
  Device& device;
  StreamId context;
  Source& plain;
  Source& async;
  ArenaChoice choice;

  Bytes misalignment = 0;
  bool refuses_release = false;
  std::function<void()> on_acquire;
  std::function<void()> on_release;
  std::atomic<Bytes> spare{0};
  std::atomic<int> events{0};
  std::atomic<int> waits{0};
  std::atomic<int> polls{0};
  std::atomic<int> usage_readings{0};

  Address serve(Source& source, const Request& request, ArenaChoice& own) {
    return allocator
        ->allocate(source, request, own, [&] { return acquire(request.bytes, nullptr); })
        .address;
  }
  void reclaim(const Source& source, const Reclaimer::Goal& goal = {.only_settled = true}) {
    allocator->reclaimer().reclaim(*source.pool, goal);
  }

 private:
  static Stream& own(const NativeStream& native) { return *static_cast<Stream*>(native.handle); }

  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::atomic<int> readings_{0};
};

}  // namespace cudapool::test
