// The allocator of one process. The library, a replay and the tests all make the same calls here.
#pragma once

#include "allocator/pool/reclaimer.hpp"
#include "allocator/pool/spill/spill.hpp"

namespace cudapool {

enum class Found {
  foreign,    // never seen: the driver's business
  invalid,    // inside a chunk, but not a live block that this call may take
  pooled,     // a live block
  forwarded,  // served by the driver, and on record
};

// Which call frees a block: cudaFreeHost, or the others.
enum class Side { device, host };

// The answer to a request, with all that its caller needs to know of it.
struct BlockGrant : Grant {
  // Counts the block. It is not the source that was asked if the block has spilled, or lies in
  // another kind's reserve.
  const Source* holder = nullptr;
  bool is_pooled = false;     // otherwise the driver has served it
  bool grew = false;          // memory was taken from the driver for it
  Bytes refused_reserve = 0;  // CUDAPOOL_SIZE, if this was the first request and that didn't fit
};

// A free that has begun. Allocator::finish or Allocator::cancel ends a pooled or forwarded one.
struct Claim {
  Found found = Found::foreign;
  Address address{};
  Source* source = nullptr;
  Record record;
  bool exported = false;
  Marks marks;
  Bytes size = 0;                    // of a pooled block, with its padding
  bool is_fenced = false;            // the GPU orders its reuse, and the host has not waited
  bool is_cleared = false;           // the caller has cleared all of that
  bool makes_room = false;           // the program is emptying a cache of its own
  StreamId stream = StreamId::none;  // for the observer, if the driver frees it in a stream's order

  PoolArena* arena = nullptr;
  Block* block = nullptr;
  Holdings::Taken forwarded;
};

struct Freed {
  Found found = Found::foreign;
  Source* source = nullptr;  // null unless the block was freed
  Record record;
};

// Neither is set if the first byte is in no pool.
struct Reach {
  bool overruns = false;            // it begins in a live block, and ends past that
  const Source* idle_in = nullptr;  // it begins in this source's idle memory or padding
};

// Bytes that must be cleared before the program gets a block.
struct Dirty {
  Address begin{};
  Bytes bytes = 0;
};

class Allocator {
 public:
  // `host_bytes` is the RAM that the process may use.
  Allocator(Options options, Progress& progress, Bytes host_bytes);
  // These two come before the first device is added.
  void observe_with(Observer& observer);
  void watch_with(BlockWatcher& watcher) { services_.watcher = &watcher; }

  [[nodiscard]] const Options& options() const { return services_.options; }
  [[nodiscard]] std::int64_t now_ms() const { return services_.now_ms(); }
  [[nodiscard]] Timeline& timeline() { return services_.timeline; }
  [[nodiscard]] Budget& host_budget() { return host_budget_; }
  [[nodiscard]] Budget& budget_for(Device& device, Kind kind);
  [[nodiscard]] const GrowingList<Device>& devices() const { return devices_; }
  [[nodiscard]] const Pools& pools() const { return pools_; }
  [[nodiscard]] Observer& observer() const { return *services_.observer; }
  [[nodiscard]] Reclaimer& reclaimer() { return reclaimer_; }
  [[nodiscard]] Forwarder& forwarder() { return forwarder_; }

  // These two throw std::bad_alloc. A source has a pool if it has a backing and the options allow.
  Device& add_device(Card& card, int ordinal, Usage usage);
  Source& add_source(Device& device, Kind kind, Backings backings = {},
                     StreamId context = StreamId::none);
  // Forgets the source's memory, for a context that has ended. It can then serve another.
  void drop(Source& source) noexcept;

  // Serves from what the thread's arena has at hand, or changes nothing and gives address 0.
  static Address try_allocate(Source& source, const Request& request, ArenaChoice& choice) noexcept;
  // The slow path: the cache, new memory, the driver, the host. `direct` gives every error.
  // `on_host` is the same call for host memory, for a kind that has no pool to spill in.
  BlockGrant allocate(Source& source, const Request& request, ArenaChoice& choice,
                      const Direct& direct, const Direct* on_host = nullptr) noexcept;
  // Makes room under the limit for a measured source to grow by that much, or counts a failure.
  bool admit(Source& source, Bytes bytes) noexcept;
  // Takes memory in one piece, and keeps it unless something else would run out.
  bool reserve(Source& source, Bytes bytes) noexcept;

  // The first dirty bytes of a block that has just been cut. They run on through idle memory to the
  // ends of the block's pages, where a careless kernel may read. Nothing if that isn't known.
  std::optional<Dirty> first_dirty(Address block) noexcept;
  void note_cleared(Address block, Dirty cleared) noexcept;
  // Takes back, uncounted, a block that could not be cleared and that the program never had.
  void withdraw(Address block) noexcept;

  // A free in two steps, with the wait for the GPU, or the driver's own free, between them.
  Claim claim(Address address, Side side) noexcept;
  void finish(Claim& claim) noexcept;
  void cancel(Claim& claim) noexcept;
  // Between the two steps: the block's chunk is to go back to the driver, and serve no other.
  static void discard(const Claim& claim) noexcept;
  // Frees a pooled block in the order of `stream`; a forwarded one reads as foreign.
  // Pooled with no source means that the host is out of memory, and the block is still live.
  Freed free_on(Address address, StreamId stream) noexcept;

  // The program has told the driver's pool to keep that much. The source must have a pool.
  void set_threshold(Source& source, Bytes bytes) noexcept {
    if (source.pool->threshold.exchange(bytes) != bytes) services_.observer->keeping(source, bytes);
  }
  // The program has waited for a stream or a context, since the epoch was `closed`. The stream is
  // none if it waited for an event in a place that isn't known.
  void synchronized(StreamId stream, Epoch closed) noexcept;

  // Calls `visit(block, source)`, under a lock, if a live pooled block holds the byte at `address`.
  template <typename Visit>
  Found inspect(Address address, const Visit& visit);
  // How the bytes from `address` on lie in the pools.
  Reach reach(Address address, Bytes bytes) noexcept;
  // The library has put work of its own on a live pooled block, which the program may free without
  // waiting. False unless the block's reuse is now ordered after that work.
  bool follow_work(Address address, StreamId stream) noexcept;
  void set_tag(Address address, Tag tag) noexcept;
  // `visit` runs under a lock, so it must not call the allocator.
  void for_each_live(const std::function<void(Address, const Record&, const Source&)>& visit);

  // Moves the allocator's clock, and lets idle memory decay.
  void tick(std::chrono::milliseconds since_start) noexcept;

 private:
  // Calls `visit(arena, block)` with the block, in any state, that covers an address, and its arena
  // locked. Gives what that does; invalid or foreign if there is no such block.
  template <typename Visit>
  Found with_block(Address address, bool to_free, const Visit& visit) noexcept;
  Bytes reserve_once(Source& source) noexcept;
  void add_spill(Source& source, PageBacking* pages);
  Grant spill(Source& stand_in, const Request& request, const Direct* on_host) noexcept;
  template <typename Attempt>
  Status with_room(Source& source, Bytes bytes, const Attempt& attempt) noexcept;
  void claim_forwarded(Address address, Claim& claim) noexcept;

  Services services_;
  Budget host_budget_;
  GrowingList<Device> devices_;
  GrowingList<Source> sources_;
  GrowingList<Spill> spills_;
  std::atomic<std::uint32_t> source_count_{0};
  Pools pools_;
  Reclaimer reclaimer_{pools_, services_};
  Forwarder forwarder_{services_};
};

template <typename Visit>
Found Allocator::with_block(Address address, bool to_free, const Visit& visit) noexcept {
  while (Chunk* chunk = services_.chunks.find(address)) {
    auto* owner = static_cast<PoolArena*>(chunk->arena.load(std::memory_order_acquire));
    // Only a chunk with no live block is ever between arenas.
    if (owner == nullptr) return Found::invalid;
    PoolArena& arena = *owner;
    if (to_free) arena.pool->source().before_peak_ends();
    const Guard guard{arena.lock};
    if (chunk->arena.load(std::memory_order_relaxed) == owner && chunk->contains(address)) {
      return visit(arena, arena.block_at(*chunk, address));
    }
  }
  return Found::foreign;
}

template <typename Visit>
Found Allocator::inspect(Address address, const Visit& visit) {
  return with_block(address, false, [&](PoolArena& arena, Block& block) {
    if (block.state != State::live || address - block.address() >= block.record.requested) {
      return Found::invalid;
    }
    visit(block, arena.pool->source());
    return Found::pooled;
  });
}

}  // namespace cudapool
