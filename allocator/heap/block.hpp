// Blocks and the chunks that they are cut from.
#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <memory>

#include "allocator/heap/dirty_spans.hpp"

namespace cudapool {

class Arena;
struct Chunk;

using TreeHook =
    boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                      boost::intrusive::optimize_size<true>>;
using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;

template <typename Node, ListHook Node::*hook>
using List = boost::intrusive::list<Node, boost::intrusive::member_hook<Node, ListHook, hook>,
                                    boost::intrusive::constant_time_size<false>>;

// A number that the allocator keeps with a block for its watcher, and never reads.
enum class Tag : std::uint32_t { none = 0 };

// What is known of one allocation.
struct Record {
  Bytes requested = 0;
  std::uint64_t serial = 0;  // unique in the process
  Tag tag = Tag::none;
  std::uint32_t second = 0;  // of the run, as of the last tick
};

enum class State : std::uint8_t {
  live,
  claimed,  // a free has begun and waits for the GPU
  recent,   // the arena's last free, not yet merged or filed
  pending,  // free for its own stream only
  hole,
  retired,  // freed, but another process may still map it
  // Only in a range:
  gap,       // addresses with no pages
  changing,  // a thread is mapping or unmapping it
  vacated,   // its pages serve elsewhere, and stay here too until its stream has passed it
};

// Small and large blocks keep to chunks of their own. The reserve takes both.
enum class Band : std::uint8_t { small, large, reserve };
inline constexpr std::size_t band_count = 3;

// What a block's present owner has had the driver do with it.
struct Marks {
  bool sync_memops : 1 = false;
  // Only managed memory:
  bool advised : 1 = false;
  bool attached : 1 = false;
  bool prefetched : 1 = false;
};

struct alignas(64) Block {
  TreeHook by_address;
  Bytes offset = 0;
  Bytes size = 0;
  union {
    Chunk* chunk = nullptr;
    Block* next_spare;
  };
  // Earlier work may touch the block until `stream` has passed `epoch`. A live block inherits both.
  Epoch epoch = 0;
  StreamId stream = StreamId::none;
  State state = State::hole;
  bool exported = false;
  Marks marks;
  // Where `Holes` has filed a free block.
  std::uint8_t shelf = 0;
  std::uint8_t bin = 0;

  TreeHook by_size;
  ListHook by_age;
  Record record;
  // Of a free async block: covers what was freed and is not yet among its chunk's dirty spans. It
  // may reach beyond a block that has been cut.
  Span written;
  TreeHook among_unmappable;
  bool is_unmappable = false;  // that hook is in use

  [[nodiscard]] Address address() const;
  // Its neighbours. Null at an end of the chunk.
  [[nodiscard]] Block* before();
  [[nodiscard]] Block* after();
  [[nodiscard]] Span span() const { return {offset, offset + size}; }
  [[nodiscard]] bool is_free() const { return state == State::hole || state == State::pending; }
};

struct OffsetOf {
  using type = Bytes;
  const Bytes& operator()(const Block& block) const { return block.offset; }
};

using AddressTree =
    boost::intrusive::set<Block, boost::intrusive::member_hook<Block, TreeHook, &Block::by_address>,
                          boost::intrusive::key_of_value<OffsetOf>,
                          boost::intrusive::constant_time_size<false>>;

// When the bytes of a freed block become dirty, so that the next block there must be cleared.
enum class TurnsDirty : std::uint8_t {
  never,
  once_passed,
  // The driver's async pool hands out old data until a synchronisation has released the pages.
  once_released,
};

// Memory from the driver in one piece; or a range, which is addresses with pages under some of
// them. The atomic members are read without a lock to find the owner; its lock guards the rest.
struct alignas(64) Chunk {
  std::atomic<Arena*> arena{nullptr};
  std::atomic<Address> begin{};
  std::atomic<Address> end{};
  Address origin{};     // the driver's address, below `begin` if that had to be aligned
  Bytes footprint = 0;  // as asked of the driver
  std::uint64_t number = 0;
  Chunk* next_spare = nullptr;
  Band band = Band::small;
  bool unwanted = false;  // goes back to the driver as soon as it is idle
  TurnsDirty turns_dirty = TurnsDirty::never;

  AddressTree blocks;
  ListHook in_arena;
  TreeHook among_small;              // in the ChunkMap
  std::unique_ptr<PageTable> pages;  // of a range
  DirtySpans dirty;
  // Live, claimed and recent blocks. A range counts one more, since it never goes back whole.
  std::uint32_t blocks_in_use = 0;
  Bytes strandable = 0;  // the most that it could strand
  std::int64_t idle_since_ms = 0;

  [[nodiscard]] bool is_range() const { return pages != nullptr; }
  [[nodiscard]] Address base() const { return begin.load(std::memory_order_relaxed); }
  [[nodiscard]] Bytes size() const { return end.load(std::memory_order_relaxed) - base(); }
  [[nodiscard]] bool contains(Address address) const {
    return address >= base() && address < end.load(std::memory_order_relaxed);
  }
  // The block, of any state, that covers `offset`, which lies in the chunk. The way down is
  // indexed, since a branch on it could not be predicted.
  [[nodiscard]] Block& block_at(Bytes offset) {
    using Nodes = AddressTree::node_traits;
    auto* node = blocks.root().pointed_node();
    for (;;) {
      Block& block = *AddressTree::value_traits::to_value_ptr(node);
      if (offset - block.offset < block.size) return block;
      const std::array children{Nodes::get_left(node), Nodes::get_right(node)};
      node = children[offset > block.offset ? 1 : 0];
    }
  }
};

inline Address Block::address() const { return chunk->base() + offset; }
inline Block* Block::before() {
  return offset != 0 ? &*std::prev(AddressTree::s_iterator_to(*this)) : nullptr;
}
inline Block* Block::after() {
  return offset + size != chunk->size() ? &*std::next(AddressTree::s_iterator_to(*this)) : nullptr;
}

}  // namespace cudapool
