// The stand-in for a kernel: a host function that checks a block's stamps and writes the next ones.
#pragma once

#include <cstdint>
#include <cstring>

namespace cudapool::differential {

struct Contents {
  char* start = nullptr;
  std::size_t bytes = 0;  // At least two stamps.
  std::uint64_t block = 0;
  std::uint64_t touches = 0;
  bool starts_zero = false;  // as a large block of the driver's does, unless it is async
  bool damaged = false;

  std::uint64_t stamp() const { return block * 1'000'000 + touches; }

  // Both ends, and multiples of a power of two between, where overlapping blocks meet.
  template <class Visit>
  void for_each_spot(Visit visit) const {
    std::size_t stride = 512;
    while (stride * 16 < bytes) stride *= 2;
    const std::size_t last = (bytes / sizeof stamp() - 1) * sizeof stamp();
    visit(start);
    visit(start + last);
    const std::size_t first = stride - reinterpret_cast<std::uintptr_t>(start) % stride;
    for (std::size_t offset = first; offset < last; offset += stride) visit(start + offset);
  }

  static void touch(void* self) {
    Contents& contents = *static_cast<Contents*>(self);
    const std::uint64_t before = contents.touches > 0 ? contents.stamp() : 0;
    const bool stamped = contents.touches++ > 0 || contents.starts_zero;
    const std::uint64_t after = contents.stamp();
    contents.for_each_spot([&](char* spot) {
      if (stamped && std::memcmp(spot, &before, sizeof before) != 0) contents.damaged = true;
      std::memcpy(spot, &after, sizeof after);
    });
  }
};

}  // namespace cudapool::differential
