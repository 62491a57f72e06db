// The arenas of one pool, and which of them each thread uses.
#pragma once

#include "allocator/heap/arena.hpp"
#include "allocator/policy/pages.hpp"
#include "allocator/policy/stream_sharing.hpp"
#include "allocator/pool/source.hpp"

namespace cudapool {

// Each thread keeps its own.
struct ArenaChoice {
  std::uint8_t arena = 0;
  std::uint8_t moves = 0;
};

struct alignas(64) PoolArena : Arena {
  Pool* pool = nullptr;
  Tally tally GUARDED_BY(lock);
  std::atomic<const ArenaChoice*> last_user{nullptr};
  std::uint64_t serial_base = 0;
  std::uint64_t allocations_at_last_visit GUARDED_BY(lock) = 0;  // by another arena's miss
  PollBudget polls GUARDED_BY(lock);
  Loans loans GUARDED_BY(lock);
  std::atomic<StreamId> last_polled{StreamId::none};
};

class ArenaSet {
 public:
  ArenaSet(Pool& pool, Source& source, Services& services);

  [[nodiscard]] std::size_t size() const { return used_.load(std::memory_order_relaxed); }
  PoolArena& operator[](std::size_t index) { return arenas_[index]; }
  // The sum of Arena::cached_bytes.
  [[nodiscard]] Bytes cached_bytes() const;

  // Calls `visit` with the thread's arena, locked. The reserve is one chunk, so with `has_reserve`
  // all threads meet in the first.
  template <typename Visit>
  decltype(auto) with_home(ArenaChoice& choice, bool has_reserve,
                           const Visit& visit) LOCKS_UNCHECKED {
    PoolArena& arena = lock_home(choice, has_reserve);
    const std::lock_guard guard{arena.lock, std::adopt_lock};
    return visit(arena);
  }

  // Calls `visit` with each arena in use, locked.
  template <typename Visit>
  void for_each(const Visit& visit) {
    for (std::size_t index = 0; index < size(); ++index) {
      PoolArena& arena = arenas_[index];
      const Guard guard{arena.lock};
      visit(arena);
    }
  }

  // Calls `visit`, with no lock held, for each stream that has blocks pending in the arena, until
  // it gives false. The next round begins after that stream: the others have had longer to gather.
  template <typename Visit>
  void for_each_pending(PoolArena& arena, const Visit& visit) noexcept NOT_HOLDING(arena.lock) {
    const StreamId last = arena.last_polled.load(std::memory_order_relaxed);
    if (visit_streams(arena, last, last_stream, visit)) {
      visit_streams(arena, StreamId::none, last, visit);
    }
  }

  // Makes holes of the blocks that `stream` is known to have passed. True if there were any.
  bool settle(PoolArena& arena, StreamId stream) noexcept NOT_HOLDING(arena.lock);
  // The same for all streams.
  void settle_all(PoolArena& arena) noexcept NOT_HOLDING(arena.lock);
  // After polling the driver about each.
  void poll_and_settle(PoolArena& arena) noexcept NOT_HOLDING(arena.lock);
  // The same in every arena, after polling the streams' contexts too.
  void poll_streams_and_contexts() noexcept;

  // Brings the trees, the idle chunks and cached_bytes() up to date with the arena's last free.
  void file_recent(PoolArena& arena) noexcept HOLDING(arena.lock) {
    if (arena.recent() != nullptr) release_recent(arena);
  }
  void file_all_recent() noexcept;

 private:
  static constexpr StreamId last_stream{~std::uint32_t{0}};

  PoolArena& lock_home(ArenaChoice& choice, bool has_reserve) noexcept LOCKS_UNCHECKED;
  void release_recent(PoolArena& arena) noexcept HOLDING(arena.lock);
  StreamId next_pending(PoolArena& arena, StreamId after) noexcept NOT_HOLDING(arena.lock);

  // False if `visit` stopped it.
  template <typename Visit>
  bool visit_streams(PoolArena& arena, StreamId after, StreamId until, const Visit& visit) {
    for (StreamId stream = next_pending(arena, after); stream != StreamId::none && stream <= until;
         stream = next_pending(arena, stream)) {
      if (visit(stream)) continue;
      arena.last_polled.store(stream, std::memory_order_relaxed);
      return false;
    }
    return true;
  }

  Services& services_;
  Budget& budget_;
  std::atomic<std::size_t> used_{1};
  std::array<PoolArena, Account::most_arenas> arenas_;
};

}  // namespace cudapool
