// How many pages a heap maps at a time, and in what handles.
#pragma once

#include <algorithm>
#include <bit>

#include "allocator/heap/block.hpp"

namespace cudapool {

// The driver's own async pool pins this much. Mapping in it costs 1.8 ms a GiB, against 20 in
// pages.
inline constexpr Bytes largest_handle = 32_MiB;

// A handle costs as much time to map whatever its size, and one live block pins all of it. So
// handles shrink as the card fills. `room` is what the process could still get.
constexpr Bytes handle_size(Bytes room, bool for_large_async) {
  // It takes this many live blocks to pin the room that is left. Large async blocks must keep up
  // with the driver's pool, which pins more still.
  const Bytes least_handles_in_room = for_large_async ? 64 : 256;
  return std::clamp(std::bit_floor(room / least_handles_in_room), page_bytes, largest_handle);
}

// On a full card pages keep moving from holes to new blocks, and each handle costs 100 µs a move.
// Large async blocks are few, so theirs can stay large for longer. `room` counts idle memory too.
constexpr Bytes handle_size_for_block(Bytes block, Bytes room) {
  constexpr Bytes least_handles_in_block = 4;
  constexpr Bytes least_handles_in_room = 32;
  const Bytes most = std::min(block / least_handles_in_block, room / least_handles_in_room);
  return std::clamp(std::bit_floor(most), page_bytes, largest_handle);
}

// A heap that is growing will grow again, so it maps up to a handle where a page would do.
constexpr Bytes growth_for(Bytes missing, Bytes held, Bytes handle) {
  constexpr Bytes largest_share_ahead = 32;
  const Bytes ahead = round_down(held / largest_share_ahead, page_bytes);
  return std::max(missing, std::min(ahead, handle));
}

// An arena that borrows a block from another pays each time, and one that moves the pages pays
// once. Nobody knows how long the need will last, so pages move when loans have cost as much as
// that does.
class Loans {
 public:
  void add() { worth_ += moved_in_the_time_of_a_loan; }
  bool pay_for_move(Bytes bytes) {
    if (worth_ < bytes) return false;
    worth_ -= bytes;
    return true;
  }

 private:
  // A loan takes about a microsecond, and unmapping and mapping 3.6 ms a GiB.
  static constexpr Bytes moved_in_the_time_of_a_loan = 256_KiB;

  Bytes worth_ = 0;
};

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
