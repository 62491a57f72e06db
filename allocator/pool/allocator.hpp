// The allocator of one process: its GPUs, and every call that starts from an address.
#pragma once

#include <map>

#include "allocator/heap/chunk_map.hpp"
#include "allocator/options/options.hpp"
#include "allocator/pool/device.hpp"
#include "allocator/pool/journal.hpp"
#include "allocator/streams/timeline.hpp"

namespace cudapool {

// Told of rare events, with no lock held.
class Listener {
 public:
  virtual ~Listener() = default;
  // Live bytes are at a peak, 1% or more above the last one told.
  virtual void peak(Device& /*device*/, Kind /*kind*/) noexcept {}
  // The block turns out to have been freed by a call that no hook saw.
  virtual void freed_unseen(const Pool& /*pool*/, const Record& /*record*/) noexcept {}
  virtual void reserve_failed(Device& /*device*/, Bytes /*bytes*/) noexcept {}
};

enum class Found {
  foreign,    // never seen: the driver's business
  invalid,    // inside a chunk, but not a live block that this call may take
  pooled,     // a live block
  forwarded,  // served by the driver, and on record
};

// Which call frees a block: cudaFreeHost, or the others.
enum class Side { device, host };

struct Forwarded {
  Record record;
  Pool* pool = nullptr;
  bool own_pool = false;
};
using ForwardedMap = std::map<Address, Forwarded>;

// A free that has begun. Allocator::finish or Allocator::cancel ends a pooled or forwarded one.
struct Claim {
  Found found = Found::foreign;
  Pool* pool = nullptr;
  Record record;
  bool exported = false;
  bool free_must_wait = false;
  StreamId stream = StreamId::none;  // for the journal, if the driver frees it in a stream's order

  PoolArena* arena = nullptr;
  Block* block = nullptr;
  Chunk* chunk = nullptr;
  std::uint64_t chunk_number = 0;
  ForwardedMap::node_type forwarded;
};

struct Freed {
  Found found = Found::foreign;
  Pool* pool = nullptr;  // null unless the block was freed
  Record record;
};

class Allocator {
 public:
  // `host_bytes` is the RAM that the process may use.
  Allocator(Options options, Progress& progress, Bytes host_bytes, Listener* listener = nullptr);
  ~Allocator();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Timeline& timeline() { return timeline_; }
  [[nodiscard]] Budget& host_budget() { return host_budget_; }
  // Before any other call.
  void keep_journal(Journal& journal) { timeline_.keep_journal(*(journal_ = &journal)); }
  [[nodiscard]] Journal* journal() const { return journal_; }
  Device& add_device(Card& card, int ordinal, Usage usage);
  [[nodiscard]] std::vector<Device*> devices();
  [[nodiscard]] Pool* first_pool() const { return first_pool_.load(std::memory_order_acquire); }

  // A free in two steps, with the wait for the GPU, or the driver's own free, between them.
  Claim claim(Address address, Side side) noexcept;
  void finish(Claim& claim) noexcept;
  void cancel(Claim& claim) noexcept;
  // Frees a pooled block in the order of `stream`; a forwarded one reads as foreign.
  // Pooled with no pool means that the host is out of memory, and the block is still live.
  Freed free_on(Address address, StreamId stream) noexcept;

  // Calls `visit(block, pool)`, under a lock, if a live pooled block holds the byte at `address`.
  template <typename Visit>
  Found inspect(Address address, const Visit& visit);
  // The library has put work of its own on a live pooled block, which the program may free without
  // waiting. False unless the block's reuse is now ordered after that work.
  bool follow_work(Address address, StreamId stream) noexcept;
  void set_site(Address address, SiteId site) noexcept;
  // `visit` runs under a lock, so it must not call the allocator.
  void for_each_live(const std::function<void(Address, const Record&, const Pool&)>& visit);

  // Moves the allocator's clock, and lets idle memory decay.
  void tick(std::chrono::milliseconds since_start) noexcept;
  [[nodiscard]] std::int64_t now_ms() const { return now_ms_.load(std::memory_order_relaxed); }

 private:
  friend class Device;
  friend class Pool;

  // The block, in any state, that covers an address, with its arena locked.
  struct Located {
    std::unique_lock<SpinLock> guard;
    PoolArena* arena = nullptr;
    Block* block = nullptr;
    bool in_chunk = false;
  };
  Located locate(Address address, bool to_free) noexcept;
  Claim claim_forwarded(Address address) noexcept;
  void forget_forwarded(Address begin, Bytes bytes) noexcept;
  void drop_forwarded(Pool& pool) noexcept;
  Pool& add_pool(Device& device, Kind kind, Backing* memory, StreamId context);

  const Options options_;
  Listener* const listener_;
  Journal* journal_ = nullptr;
  std::atomic<Pool*> first_pool_{nullptr};
  std::atomic<std::int64_t> now_ms_{0};
  std::atomic<unsigned> choices_{0};
  Budget host_budget_;
  Timeline timeline_;
  ChunkMap chunks_;

  std::mutex forwarded_mutex_;
  ForwardedMap forwarded_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::unique_ptr<Pool>> pools_;
};

inline Allocator::Located Allocator::locate(Address address, bool to_free) noexcept {
  for (;;) {
    Chunk* chunk = chunks_.find(address);
    if (chunk == nullptr) return {};
    auto* arena = static_cast<PoolArena*>(chunk->arena.load(std::memory_order_acquire));
    // Only a chunk with no live block is ever between arenas.
    if (arena == nullptr) return {.guard = {}, .in_chunk = true};
    if (to_free) arena->pool->device().before_peak_ends(arena->pool->kind());
    std::unique_lock guard{arena->lock};
    if (chunk->arena.load(std::memory_order_relaxed) != arena || !chunk->contains(address))
      continue;
    return {std::move(guard), arena, &arena->block_at(*chunk, address), true};
  }
}

template <typename Visit>
Found Allocator::inspect(Address address, const Visit& visit) {
  const Located at = locate(address, false);
  if (!at.in_chunk) return Found::foreign;
  if (at.block == nullptr || at.block->state != State::live ||
      address - at.block->address() >= at.block->record.requested) {
    return Found::invalid;
  }
  visit(*at.block, *at.arena->pool);
  return Found::pooled;
}

template <typename Visit>
void Device::for_each_pool(Kind kind, const Visit& visit) {
  for (Pool* pool = allocator_.first_pool(); pool != nullptr; pool = pool->next()) {
    if (&pool->device() == this && pool->kind() == kind) visit(*pool);
  }
}

}  // namespace cudapool
