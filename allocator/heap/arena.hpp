// Whole chunks and ranges, and the trees over their blocks.
#pragma once

#include <memory>
#include <vector>

#include "allocator/base/slab.hpp"
#include "allocator/base/spin_lock.hpp"
#include "allocator/heap/block_hints.hpp"
#include "allocator/heap/unmappable_holes.hpp"

namespace cudapool {

// The blocks that are pending on one stream.
struct PendingFrees {
  List<Block, &Block::by_age> oldest_first;
  Bytes bytes = 0;
  Bytes bytes_at_last_event = 0;  // 0 once the stream has passed a free
  Holes holes;

  // A retired or vacated block waits here for its stream too, but is in no `holes`.
  void add(Block& block) {
    oldest_first.push_back(block);
    bytes += block.size;
  }
  void remove(Block& block) {
    oldest_first.erase(oldest_first.iterator_to(block));
    bytes -= block.size;
  }
};

struct IdleMemory {
  Bytes bytes = 0;
  Bytes returnable = 0;  // in idle chunks and idle handles
  std::uint64_t blocks = 0;
  Bytes largest_block = 0;
};

class Arena {
 public:
  using Chunks = List<Chunk, &Chunk::in_arena>;

  static constexpr std::size_t nodes_per_call = 3;

  SpinLock lock;

  // These two get the host memory that the calls below may need. False if there is none.
  [[nodiscard]] bool prepare_nodes() noexcept HOLDING(lock) {
    return nodes_.reserve(nodes_per_call);
  }
  [[nodiscard]] bool prepare_stream(StreamId stream) noexcept HOLDING(lock) {
    return stream == StreamId::none || pending_on(stream) != nullptr || add_stream(stream);
  }

  // The best fit among the holes and the blocks pending on `stream`.
  template <typename Admit>
  Block* best_fit(const Shape& shape, Band band, StreamId stream, const Admit& admit)
      HOLDING(lock) {
    PendingFrees* own = pending_on(stream);
    Block* pending = own != nullptr ? own->holes.best_fit(shape, band, admit) : nullptr;
    const bool own_first = keeps_streams_apart_ && band != Band::reserve;
    if (pending != nullptr && (pending->size == shape.size || own_first)) return pending;
    Block* hole = holes_.best_fit(shape, band, admit);
    return hole != nullptr && (pending == nullptr || hole->size < pending->size) ? hole : pending;
  }

  // While set, a stream's own block beats a hole that fits better. A stream that took every such
  // hole would gather more than it needs, and split chunks with other streams.
  void keep_streams_apart(bool apart) HOLDING(lock) { keeps_streams_apart_ = apart; }

  // After either of these, a block freed in a range takes in no hole, nor a large block that was
  // freed earlier. Merged, they would all wait for the latest free, and others want them sooner.
  void keep_ages_apart_for_streams() HOLDING(lock) { frees_to_keep_apart_ = frees_of_one_stream; }
  void keep_ages_apart_for_decay(bool apart) HOLDING(lock) { decay_is_waiting_ = apart; }

  // The block, of any state, that covers an address in one of this arena's chunks.
  [[nodiscard]] Block& block_at(Chunk& chunk, Address address) const HOLDING(lock) {
    return hints_.block_at(chunk, address);
  }

  // Cuts a live block out of a free one.
  Block& carve(Block& free, const Shape& shape) noexcept HOLDING(lock);
  // Makes a live or claimed block a hole or, with a stream, pending on it.
  void release(Block& block, StreamId stream, Epoch epoch, std::int64_t now_ms) noexcept
      HOLDING(lock);
  // Holds a freed block as it is, for the likely case that the next request is just like it.
  void keep_recent(Block& block, StreamId stream, Epoch epoch, std::int64_t now_ms) noexcept
      HOLDING(lock) {
    block.state = State::recent;
    block.stream = stream;
    block.epoch = epoch;
    recent_ = &block;
    recent_ms_ = now_ms;
  }
  [[nodiscard]] Block* recent() const HOLDING(lock) { return recent_; }
  Block& revive_recent() noexcept HOLDING(lock) {
    recent_->state = State::live;
    recent_->marks = {};
    return *std::exchange(recent_, nullptr);
  }
  void release_recent() noexcept HOLDING(lock) {
    Block& block = *std::exchange(recent_, nullptr);
    release(block, block.stream, block.epoch, recent_ms_);
  }

  // Makes holes of the blocks that `stream` has passed. True if there were any.
  bool settle(StreamId stream, Epoch passed) noexcept HOLDING(lock);

  // The driver's async pool would have released the holes' pages by now, so what was written there
  // becomes dirty.
  void make_holes_dirty() noexcept HOLDING(lock);

  // Takes in a chunk as one free block.
  Block& adopt(Chunk& chunk, StreamId stream, Epoch epoch) noexcept HOLDING(lock);
  // Gives up a chunk with all its blocks.
  void evict(Chunk& chunk) noexcept HOLDING(lock);

  // The calls for ranges. Those that change a block need prepare_nodes.

  // Takes in a range as one gap.
  void adopt_range(Chunk& range) noexcept HOLDING(lock);
  // Makes part of a free block or a gap, or all of a vacated block, a changing one. Until it is put
  // in again, the caller may drop the lock.
  Block& take_out(Block& block, Span part) noexcept HOLDING(lock);
  // Makes it a gap, a hole, or pending or vacated on a stream that has been prepared.
  void put_in(Block& changing, State state, StreamId stream = StreamId::none,
              Epoch epoch = 0) noexcept HOLDING(lock);
  // The same for its first `bytes`, as free on `stream`. The rest becomes a gap.
  void put_in_front(Block& changing, Bytes bytes, StreamId stream, Epoch epoch) noexcept
      HOLDING(lock);
  // Makes one free block, of at least `bytes`, of neighbours that are free for one stream.
  Block& join(Block& first, Bytes bytes) noexcept HOLDING(lock);
  // Makes what `from` freed up to `until` pending on `to`, which is known to follow that.
  void hand_over(StreamId from, Epoch until, StreamId to, Epoch epoch) noexcept HOLDING(lock);
  // Makes holes of all that is in use or pending in a range whose context has ended.
  void empty_range(Chunk& range) noexcept HOLDING(lock);
  using Blocks = List<Block, &Block::by_age>;
  Blocks& gaps() HOLDING(lock) { return gaps_; }
  // Those that their streams have passed.
  Blocks& vacated() HOLDING(lock) { return vacated_; }
  UnmappableHoles& unmappable_holes() HOLDING(lock) { return unmappable_; }

  // Between these two the lock may be dropped, and no host memory is then needed to adopt a chunk
  // and carve it. The first follows prepare_nodes or, for adopting alone, evict.
  void set_nodes_aside(std::size_t count) noexcept HOLDING(lock) { nodes_.set_aside(count); }
  void put_nodes_back(std::size_t count) noexcept HOLDING(lock) { nodes_.put_back(count); }

  [[nodiscard]] PendingFrees* pending_on(StreamId stream) const HOLDING(lock) {
    const auto index = static_cast<std::size_t>(stream);
    return index < pending_.size() ? pending_[index].get() : nullptr;
  }
  // The first stream after `after` that has been prepared, or none.
  [[nodiscard]] StreamId next_known(StreamId after) const HOLDING(lock);
  // The first stream after `after` with pending blocks, or none.
  [[nodiscard]] StreamId next_pending(StreamId after) const HOLDING(lock);

  Chunks& busy_chunks() HOLDING(lock) { return busy_; }
  // Those with no block in use: first the unwanted ones, then the longest idle.
  Chunks& idle_chunks() HOLDING(lock) { return idle_; }

  // Bytes of idle chunks and free bytes of ranges, less the reserve. May be read without the lock.
  [[nodiscard]] Bytes cached_bytes() const { return cached_.load(std::memory_order_relaxed); }
  [[nodiscard]] Bytes idle_bytes() const HOLDING(lock) { return idle_bytes_; }
  [[nodiscard]] Bytes largest_in_reserve() const HOLDING(lock) {
    return holes_.largest_in_reserve();
  }
  // As if the recent block were released. Reading changes nothing, so it can't change a decision.
  // Unless `exact`, idle handles are looked for only around blocks of a page or more.
  [[nodiscard]] IdleMemory idle_memory(bool exact = false) HOLDING(lock);

  [[nodiscard]] bool invariant() const HOLDING(lock);

 private:
  // After so many in a row, that stream is taken to have the arena to itself.
  static constexpr std::uint32_t frees_of_one_stream = 256;

  bool add_stream(StreamId stream) noexcept HOLDING(lock);
  void file_hole(Block& hole) noexcept HOLDING(lock);
  void unfile_hole(Block& hole) noexcept HOLDING(lock);
  void file(Block& block) noexcept HOLDING(lock);
  void unfile(Block& block) noexcept HOLDING(lock);
  [[nodiscard]] bool can_absorb(const Block& block, const Block& neighbour) const HOLDING(lock);
  void merge_and_file(Block& block) noexcept HOLDING(lock);
  void absorb(Block& block, Block& neighbour) noexcept HOLDING(lock);
  Block& cut(Block& free, Bytes bytes, bool from_front) noexcept HOLDING(lock);
  void count_idle(const Chunk& chunk, Bytes added) noexcept HOLDING(lock);
  void note_free_in_range(const Block& block, std::int64_t now_ms) noexcept HOLDING(lock);
  Block& split(Block& block, Bytes offset) noexcept HOLDING(lock);
  void refile(Block& block) noexcept HOLDING(lock);
  void file_gap(Block& gap) noexcept HOLDING(lock);
  [[nodiscard]] Bytes bytes_in_idle_handles(Bytes least) HOLDING(lock);
  void add_idle(Chunk& chunk) noexcept HOLDING(lock);
  void remove_idle(Chunk& chunk) noexcept HOLDING(lock);
  [[nodiscard]] bool chunk_is_sound(const Chunk& chunk) const HOLDING(lock);

  Block* recent_ GUARDED_BY(lock) = nullptr;
  std::int64_t recent_ms_ GUARDED_BY(lock) = 0;
  bool keeps_streams_apart_ GUARDED_BY(lock) = false;
  bool decay_is_waiting_ GUARDED_BY(lock) = false;
  std::uint32_t frees_to_keep_apart_ GUARDED_BY(lock) = 0;
  StreamId last_stream_ GUARDED_BY(lock) = StreamId::none;  // to free in a range
  bool has_ranges_ GUARDED_BY(lock) = false;
  Slab<Block, 128> nodes_ GUARDED_BY(lock);
  std::vector<std::unique_ptr<PendingFrees>> pending_ GUARDED_BY(lock);
  Chunks busy_ GUARDED_BY(lock);
  Chunks idle_ GUARDED_BY(lock);
  Blocks gaps_ GUARDED_BY(lock);
  Blocks vacated_ GUARDED_BY(lock);
  Blocks written_holes_ GUARDED_BY(lock);
  Bytes idle_bytes_ GUARDED_BY(lock) = 0;
  Bytes idle_chunk_bytes_ GUARDED_BY(lock) = 0;
  std::uint64_t free_blocks_ GUARDED_BY(lock) = 0;
  std::atomic<Bytes> cached_{0};
  Holes holes_ GUARDED_BY(lock);
  UnmappableHoles unmappable_ GUARDED_BY(lock);
  BlockHints hints_ GUARDED_BY(lock);
};

inline void Arena::file_hole(Block& hole) noexcept {
  holes_.insert(hole);
  unmappable_.insert_if_so(hole);
  if (hole.written.empty()) return;
  if (hole.chunk->turns_dirty == TurnsDirty::once_released) return written_holes_.push_back(hole);
  hole.chunk->dirty.add(std::exchange(hole.written, {}).within(hole.span()));
}

inline void Arena::unfile_hole(Block& hole) noexcept {
  holes_.erase(hole);
  unmappable_.erase(hole);
  if (!hole.written.empty()) written_holes_.erase(written_holes_.iterator_to(hole));
}

inline void Arena::file(Block& block) noexcept {
  ++free_blocks_;
  if (block.state == State::hole) return file_hole(block);
  PendingFrees& own = *pending_on(block.stream);
  own.holes.insert(block);
  own.add(block);
}

inline void Arena::unfile(Block& block) noexcept {
  --free_blocks_;
  if (block.state == State::hole) return unfile_hole(block);
  PendingFrees& own = *pending_on(block.stream);
  own.holes.erase(block);
  own.remove(block);
}

// `added` may be negative, modulo 2^64.
inline void Arena::count_idle(const Chunk& chunk, Bytes added) noexcept {
  idle_bytes_ += added;
  if (!chunk.is_range() || chunk.band == Band::reserve) return;
  cached_.store(cached_bytes() + added, std::memory_order_relaxed);
}

}  // namespace cudapool
