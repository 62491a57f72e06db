// How many pages a heap maps at a time, and in what handles.
#pragma once

#include <algorithm>
#include <bit>

#include "allocator/heap/block.hpp"

namespace cudapool {

// A handle costs as much time to map whatever its size, and one live block pins all of it. So
// handles shrink as the card fills. `room` is what the process could still get.
constexpr Bytes handle_size(Bytes room) {
  // The driver's own async pool pins this much. Mapping in it costs 1.8 ms a GiB, against 20.
  constexpr Bytes largest = 32_MiB;
  // It takes this many live blocks to pin the room that is left.
  constexpr Bytes least_handles_in_room = 256;
  return std::clamp(std::bit_floor(room / least_handles_in_room), page_bytes, largest);
}

// A heap that is growing will grow again, so it maps up to a handle where a page would do.
constexpr Bytes growth_for(Bytes missing, Bytes held, Bytes room) {
  constexpr Bytes largest_share_ahead = 32;
  const Bytes ahead = round_down(held / largest_share_ahead, page_bytes);
  return std::max(missing, std::min(ahead, handle_size(room)));
}

// Addresses cost only the tables that describe them. Small blocks seldom need many.
constexpr Bytes range_size_for(Bytes block, Band band, Bytes card_total) {
  constexpr Bytes most_for_small_blocks = 1_GiB;
  // Replays try out far larger cards than there are.
  constexpr Bytes most = 256_GiB;
  if (band == Band::reserve) return block;
  const Bytes usual = std::min(card_total, band == Band::small ? most_for_small_blocks : most);
  return round_up(std::max(block, usual), page_bytes);
}

}  // namespace cudapool
