// How a request is rounded. It follows the driver, so that a pooled block costs no more.
#pragma once

#include "allocator/heap/holes.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

// The driver packs blocks of up to this size into shared pages, and gives larger ones their own.
inline constexpr Bytes largest_small_block = 1_MiB;
inline constexpr Bytes small_chunk = 2_MiB;

// What a large block is rounded to. A chunk takes whole pages from the driver anyway.
constexpr Bytes granule_of(bool in_range) { return in_range ? 4_KiB : page_bytes; }

constexpr Shape shape_of(Bytes bytes, Bytes alignment, Bytes granule) {
  const Bytes size = round_up(bytes, alignment);
  if (size <= largest_small_block) return {size, alignment, Band::small};
  return {round_up(bytes, granule), granule, Band::large};
}

// For a block that has a chunk to itself, however small it is.
constexpr Shape whole_shape_of(Bytes bytes, Bytes alignment) {
  return {shape_of(bytes, alignment, page_bytes).size, alignment, Band::large};
}

// A large block that misses gets a chunk of just its size, which can strand nothing.
constexpr Bytes chunk_size_for(const Shape& shape) {
  return shape.band == Band::small ? small_chunk : shape.size;
}

// What a block takes when the driver serves it.
constexpr Bytes footprint_of(Bytes bytes, const KindTraits& traits) {
  constexpr Bytes driver_alignment = 512;
  const bool whole_pages = bytes > largest_small_block && !traits.stream_ordered;
  return round_up(bytes, whole_pages ? small_chunk : driver_alignment);
}

}  // namespace cudapool
