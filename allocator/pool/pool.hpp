// The arenas that serve one kind of memory from one source, and every decision about them.
// pool.cpp serves and frees, pool_reuse.cpp and then pool_growth.cpp handle a miss, and
// pool_return.cpp gives memory back.
#pragma once

#include <functional>

#include "allocator/heap/arena.hpp"
#include "allocator/ledger/account.hpp"
#include "allocator/ledger/budget.hpp"
#include "allocator/pool/page_pins.hpp"
#include "allocator/pool/question_ration.hpp"
#include "allocator/upstream/backing.hpp"
#include "allocator/upstream/card.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

class Allocator;
class Device;
class Pool;
class PoolMap;

// A thread's place among the arenas. Each thread keeps its own.
struct ArenaChoice {
  std::uint8_t arena = 0;
  std::uint8_t moves = 0;
};

struct Request {
  Bytes bytes = 0;
  StreamId stream = StreamId::none;  // async requests only
  bool own_pool = false;             // from a memory pool that the program made
  bool unpooled = false;             // only the driver may serve it
};

// Makes the program's own call on the driver.
using Direct = std::function<Grant()>;

struct alignas(64) PoolArena : Arena {
  Pool* pool = nullptr;
  Tally tally;
  std::atomic<const ArenaChoice*> last_seat{nullptr};
  std::uint64_t serial_base = 0;
  std::uint64_t allocations_at_visit = 0;
  QuestionRation ration;
  std::atomic<StreamId> last_visited{StreamId::none};
};

class Pool {
 public:
  static constexpr Bytes largest_small_block = 1_MiB;
  static constexpr Bytes small_chunk = 2_MiB;

  // `context` is the one that a release waits for; none for async memory.
  Pool(Device& device, Kind kind, Backing* memory, StreamId context, std::uint32_t number);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] StreamId context() const { return context_.load(); }
  [[nodiscard]] Budget& budget() const { return budget_; }
  [[nodiscard]] Account& account() const { return account_; }
  [[nodiscard]] Backing* memory() const { return memory_; }
  [[nodiscard]] bool pooled() const { return memory_ != nullptr; }
  [[nodiscard]] Pool* next() const { return next_.load(std::memory_order_acquire); }

  // Serves from what the thread's arena has at hand, or changes nothing and gives address 0.
  Address try_allocate(const Request& request, ArenaChoice& choice) noexcept;
  // Grows, trims and retries as needed. `direct` has the last word, and gives every error.
  Grant allocate(const Request& request, ArenaChoice& choice, const Direct& direct) noexcept;
  // Counts an allocation that the driver serves. With `retry`, makes room for it if it must.
  Grant forward(const Request& request, const Direct& direct, bool retry = true) noexcept;
  // The same, with no retry, and without counting a failure.
  Grant forward_once(const Request& request, const Direct& direct) noexcept;
  // Takes memory in one piece, and keeps it unless something else would run out.
  bool reserve(Bytes bytes, StreamId stream) noexcept;

  enum class Drain { settled, in_stream_order, after_waiting };
  // Gives back idle chunks until at most `keep` bytes of chunks are left.
  void drain(Drain how, Bytes keep = 0, bool spare_reserve = false) noexcept;
  // Brings the idle chunks and cached_bytes() up to date with the last frees.
  void file_recent() noexcept {
    for_each_arena([this](PoolArena& arena) { file_recent(arena); });
  }
  // Forgets everything, for a context that has ended. The pool can then serve `context`.
  void drop() noexcept;
  void restart(StreamId context) noexcept { context_.store(context); }

  [[nodiscard]] Bytes chunk_bytes() const { return chunk_bytes_.load(std::memory_order_relaxed); }
  [[nodiscard]] Bytes cached_bytes() const;
  // What a forwarded block counts for in the reserved bytes.
  [[nodiscard]] Bytes footprint_of(Bytes bytes) const;
  [[nodiscard]] bool invariant();

  // Calls `visit` with each arena in use, locked.
  template <typename Visit>
  void for_each_arena(const Visit& visit) {
    for (std::size_t index = 0; index < arenas_used(); ++index) {
      const std::lock_guard guard{arenas_[index].lock};
      visit(arenas_[index]);
    }
  }

 private:
  friend class Allocator;

  // Whether a block may go where it breaks the promise about stranding.
  enum class Placement { careful, anywhere };
  struct Departure;
  struct Inquiry;

  [[nodiscard]] std::size_t arenas_used() const { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] Shape shape_of(Bytes bytes) const;
  [[nodiscard]] static Bytes chunk_for(const Shape& shape) {
    return shape.band == Band::small ? small_chunk : shape.size;
  }
  // A chunk so small beside the card that leaving it idle doesn't matter.
  [[nodiscard]] Bytes largest_harmless() const { return budget_.capacity() / 2000; }
  // Small chunks that serve to keep streams apart. Exposure doesn't count what they strand.
  [[nodiscard]] Bytes most_small_for_streams() const { return budget_.capacity() / 200; }
  PoolArena& lock_home(ArenaChoice& choice) noexcept;
  void change_seat(ArenaChoice& choice) noexcept;
  [[nodiscard]] Bytes most_pinned_idle() const;
  template <typename Admit>
  Block* fit_in_band(PoolArena& arena, Shape shape, StreamId stream, const Admit& admit);
  Block* find_fit(PoolArena& arena, const Shape& shape, StreamId stream, Placement placement);
  Address place(PoolArena& arena, Block& free, const Shape& shape, Bytes bytes,
                Placement placement);
  Address take(PoolArena& arena, const Request& request, Placement placement) noexcept;
  Address search(PoolArena& arena, const Shape& shape, const Request& request,
                 Placement placement) noexcept;
  void release_recent(PoolArena& arena) noexcept;
  void file_recent(PoolArena& arena) noexcept {
    if (arena.recent() != nullptr) release_recent(arena);
  }
  Record enter(PoolArena& arena, Bytes bytes) noexcept;
  Address hand_out(PoolArena& arena, Block& block, Bytes bytes) noexcept;
  void leave(PoolArena& arena, Bytes bytes) noexcept;
  // The arena is locked. True if a trim is due.
  bool release(PoolArena& arena, Block& block, StreamId stream, Epoch epoch) noexcept;

  Address reuse(const Request& request, ArenaChoice& choice) noexcept;
  Address settle_and_take(PoolArena& arena, const Request& request, Inquiry& inquiry) noexcept;
  Address borrow_from(PoolArena& donor, PoolArena& home, const Request& request,
                      Inquiry& inquiry) noexcept;
  [[nodiscard]] bool can_grow_instead(const Shape& shape) noexcept;
  Address take_anywhere(const Request& request) noexcept;
  bool settle(PoolArena& arena, StreamId stream) noexcept;
  Grant grow(const Request& request, ArenaChoice& choice) noexcept;
  Status acquire(Bytes size, Band band, StreamId stream, Chunk*& chunk) noexcept;
  Grant add_chunk(PoolArena& arena, Bytes size, Band band, const Request& request) noexcept;
  void note_growth(Chunk& chunk) noexcept;
  void learn_from_regrowth(Bytes size) noexcept;
  [[nodiscard]] bool too_many_busy_streams() noexcept;
  Address take_from_other_reserve(const Request& request) noexcept;
  void end_forwarded(const Record& record, bool own_pool, bool freed) noexcept;
  void note_answer(Status status) noexcept;

  [[nodiscard]] Bytes worth_keeping() const noexcept;
  [[nodiscard]] bool may_be_over_allowance() const noexcept;
  [[nodiscard]] bool over_allowance() const noexcept;
  [[nodiscard]] bool over_shared_allowance() const noexcept;
  // Routine trimming, after a free. Only an async pool can do it without waiting.
  void trim(StreamId stream) noexcept;
  bool trim_one(StreamId stream, bool may_wait) noexcept;
  void trim_others() noexcept;
  void wait_for_streams(PoolArena& arena) noexcept;
  void decay(std::int64_t stale_before_ms, std::int64_t last_tick_ms) noexcept;
  template <typename Wanted>
  bool return_oldest(StreamId stream, bool may_wait, const Wanted& wanted) noexcept;
  Departure depart(PoolArena& arena, Chunk& chunk, StreamId stream) noexcept;
  bool give_back(const Departure& departure, bool own_stream, bool may_wait) noexcept;
  void forget(Chunk& chunk, bool by_call) noexcept;
  template <typename Visit>
  void for_each_pending(PoolArena& arena, const Visit& visit) noexcept;

  Device& device_;
  Allocator& allocator_;
  Budget& budget_;
  Account& account_;
  Backing* const memory_;
  const Kind kind_;
  const std::uint32_t number_;
  const Bytes alignment_;
  const Bytes granule_;                   // of large blocks
  const std::unique_ptr<PagePins> pins_;  // of async memory only
  std::atomic<StreamId> context_;
  std::atomic<Pool*> next_{nullptr};
  std::atomic<std::size_t> used_{1};
  std::atomic<Bytes> chunk_bytes_{0};
  std::atomic<Bytes> reserve_bytes_{0};
  std::atomic<Bytes> small_bytes_{0};
  std::atomic<Bytes> most_needed_{0};    // bytes of chunks in use at once
  std::atomic<Bytes> returned_huge_{0};  // the size of the last huge chunk that went straight back
  std::atomic<Bytes> learnt_slack_{0};
  std::atomic<Bytes> stream_slack_{0};  // kept so that streams need not share
  std::atomic<unsigned> regrowths_{0};
  std::atomic<std::uint64_t> calls_at_step_{0};
  std::atomic<bool> has_returned_{false};
  std::atomic<bool> pad_chunks_{false};
  std::atomic<bool> squeezed_{false};  // another pool has had to trim for want of the allowance
  std::atomic<std::int64_t> overdue_before_ms_{-1};
  std::array<PoolArena, Account::most_arenas> arenas_;
};

// Goes round from the stream after the one at which the last visit stopped. The others have had
// longer to gather blocks.
template <typename Visit>
void Pool::for_each_pending(PoolArena& arena, const Visit& visit) noexcept {
  const StreamId last = arena.last_visited.load(std::memory_order_relaxed);
  for (const bool wrapped : {false, true}) {
    for (StreamId stream = wrapped ? StreamId::none : last;;) {
      {
        const std::lock_guard guard{arena.lock};
        file_recent(arena);
        stream = arena.next_pending(stream);
      }
      if (stream == StreamId::none || (wrapped && stream > last)) break;
      if (!visit(stream)) return arena.last_visited.store(stream, std::memory_order_relaxed);
    }
  }
}

}  // namespace cudapool
