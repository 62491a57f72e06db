// The kinds of memory, and all that differs between them.
#pragma once

#include <array>
#include <string_view>

#include "allocator/options/options.hpp"

namespace cudapool {

// Traces hold these numbers, and the C API the first four.
enum class Kind : std::uint8_t {
  device,
  async,
  pinned,
  managed,
  mapped,  // from cuMemCreate
  array,
  stream,
  graph,         // an instantiated one
  module,        // or a library
  context,       // with its kernels' stacks and heap
  graph_memory,  // of allocation nodes
  tensor,        // PyTorch's
};
// What allocation calls give, and a report's `pools` list.
inline constexpr std::array pool_kinds{Kind::device, Kind::async, Kind::pinned, Kind::managed};
// All else that holds memory on a card.
inline constexpr std::array object_kinds{Kind::mapped,      Kind::array,  Kind::stream,
                                         Kind::graph,       Kind::module, Kind::context,
                                         Kind::graph_memory};
inline constexpr std::size_t kind_count = static_cast<std::size_t>(Kind::tensor) + 1;
inline constexpr auto all_kinds = [] {
  std::array<Kind, kind_count> kinds{};
  for (std::size_t index = 0; index < kind_count; ++index) kinds[index] = static_cast<Kind>(index);
  return kinds;
}();

constexpr bool is_pool_kind(Kind kind) { return kind <= pool_kinds.back(); }

enum class Residence : std::uint8_t {
  card,
  host,
  either,  // it moves, and may exceed the card, so no limit binds it
  nested,  // in blocks of other kinds that a framework took, which are its reserved bytes
};

// When memory that was never freed is a leak.
enum class Leaks : std::uint8_t {
  if_kept,
  if_growing,  // programs make a few and keep them
  never,
};

struct KindTraits {
  std::string_view name;
  std::string_view noun = "block";
  Residence residence = Residence::card;
  // No call says what one takes from the card, so that is read from the driver. The kind's reserved
  // bytes follow those readings, and its blocks are only shares of them.
  bool measured = false;
  bool limited = true;  // CUDAPOOL_LIMIT binds it
  Leaks leaks = Leaks::if_kept;
  // The driver gives it and takes it back in a stream's order. It belongs to no context, and lies
  // in mapped pages.
  bool stream_ordered = false;
  // The driver can't take it back without holding up launches until the GPU is idle.
  bool release_stalls = false;
  // Some calls refuse a part of the driver's allocation, so each block has a chunk to itself.
  bool stays_whole = false;
  // CUDAPOOL_BACKING chooses between chunks and pages for it.
  bool either_backing = false;
  // Host memory can stand in for it.
  bool spills = false;
  // Its part of CUDAPOOL_POOLS. Null if it is only ever counted.
  bool PooledKinds::*setting = nullptr;

  [[nodiscard]] constexpr bool on_card() const { return residence == Residence::card; }
  [[nodiscard]] constexpr bool on_host() const { return residence == Residence::host; }
  [[nodiscard]] bool is_pooled(const PooledKinds& pools) const {
    return setting != nullptr && pools.*setting;
  }
};

constexpr KindTraits measured_kind(std::string_view name, Leaks leaks) {
  return {.name = name, .noun = name, .measured = true, .limited = false, .leaks = leaks};
}

inline constexpr std::array<KindTraits, kind_count> kind_traits{{
    {.name = "device", .either_backing = true, .spills = true, .setting = &PooledKinds::device},
    {.name = "async", .stream_ordered = true, .spills = true, .setting = &PooledKinds::async},
    {.name = "pinned",
     .residence = Residence::host,
     .release_stalls = true,
     .setting = &PooledKinds::pinned},
    {.name = "managed",
     .residence = Residence::either,
     .limited = false,
     .release_stalls = true,
     .stays_whole = true,
     .setting = &PooledKinds::managed},
    {.name = "mapped", .noun = "mapping", .spills = true},
    {.name = "array", .noun = "array"},
    measured_kind("stream", Leaks::if_growing),
    measured_kind("graph", Leaks::if_growing),
    measured_kind("module", Leaks::if_growing),
    {.name = "context", .noun = "stack", .measured = true, .limited = false, .leaks = Leaks::never},
    {.name = "graph", .measured = true, .leaks = Leaks::if_growing},
    {.name = "tensor",
     .noun = "tensor",
     .residence = Residence::nested,
     .measured = true,
     .limited = false},
}};

constexpr const KindTraits& traits_of(Kind kind) {
  return kind_traits[static_cast<std::size_t>(kind)];
}

constexpr bool competes_for_card(Kind kind) {
  return traits_of(kind).on_card() || traits_of(kind).residence == Residence::nested;
}

}  // namespace cudapool
