// What a process holds of one card, by what it is for.
#pragma once

#include <array>
#include <numeric>

#include "allocator/upstream/kind.hpp"

namespace cudapool {

enum class Part : std::uint8_t {
  context,
  modules,
  pooled,
  mapped,
  arrays,
  graphs,
  streams,
  managed,
  unexplained,
};
inline constexpr std::array part_names{"context", "modules", "pooled",  "mapped",     "arrays",
                                       "graphs",  "streams", "managed", "unexplained"};

// For any kind but pinned memory.
constexpr Part part_of(Kind kind) {
  switch (kind) {
    case Kind::managed:
      return Part::managed;
    case Kind::mapped:
      return Part::mapped;
    case Kind::array:
      return Part::arrays;
    case Kind::stream:
      return Part::streams;
    case Kind::graph:
    case Kind::graph_memory:
      return Part::graphs;
    case Kind::module:
      return Part::modules;
    case Kind::context:
      return Part::context;
    default:
      return Part::pooled;
  }
}

struct Parts {
  std::array<Bytes, part_names.size()> bytes{};

  Bytes& operator[](Part part) { return bytes[static_cast<std::size_t>(part)]; }
  Bytes operator[](Part part) const { return bytes[static_cast<std::size_t>(part)]; }
  [[nodiscard]] Bytes total() const {
    return std::accumulate(bytes.begin(), bytes.end(), Bytes{0});
  }
  // NVML leaves managed memory out of a process's figure.
  [[nodiscard]] Bytes seen_by_nvml() const { return total() - (*this)[Part::managed]; }

  Parts& operator+=(const Parts& more) {
    for (std::size_t index = 0; index < bytes.size(); ++index) bytes[index] += more.bytes[index];
    return *this;
  }
  bool operator==(const Parts&) const = default;
};

}  // namespace cudapool
