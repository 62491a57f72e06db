// The kinds of memory, and all that differs between them.
#pragma once

#include <array>
#include <string_view>

#include "allocator/options/options.hpp"

namespace cudapool {

// Traces and the C API hold these numbers.
enum class Kind : std::uint8_t { device, async, pinned, managed };
inline constexpr std::array all_kinds{Kind::device, Kind::async, Kind::pinned, Kind::managed};
inline constexpr std::size_t kind_count = all_kinds.size();

enum class Residence : std::uint8_t {
  card,
  host,
  either,  // it moves, and may exceed the card, so no limit binds it
};

struct KindTraits {
  std::string_view name;
  Residence residence = Residence::card;
  // The driver gives it and takes it back in a stream's order, and it belongs to no context.
  bool stream_ordered = false;
  // The driver can't take it back without holding up launches until the GPU is idle.
  bool release_stalls = false;
  // What the driver rounds a large block to. A pooled one is rounded alike, so it costs no more.
  Bytes granule = 2_MiB;
  // Its part of CUDAPOOL_POOLS. Null if it is only ever counted.
  bool PooledKinds::*setting = nullptr;

  [[nodiscard]] constexpr bool on_card() const { return residence == Residence::card; }
  [[nodiscard]] constexpr bool on_host() const { return residence == Residence::host; }
  [[nodiscard]] bool is_pooled(const PooledKinds& pools) const {
    return setting != nullptr && pools.*setting;
  }
};

inline constexpr std::array<KindTraits, kind_count> kind_traits{{
    {.name = "device", .setting = &PooledKinds::device},
    {.name = "async", .stream_ordered = true, .granule = 4_KiB, .setting = &PooledKinds::async},
    {.name = "pinned",
     .residence = Residence::host,
     .release_stalls = true,
     .setting = &PooledKinds::pinned},
    {.name = "managed", .residence = Residence::either},
}};

constexpr const KindTraits& traits_of(Kind kind) {
  return kind_traits[static_cast<std::size_t>(kind)];
}

}  // namespace cudapool
