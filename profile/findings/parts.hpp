// What a process holds of one card, by what it is for.
#pragma once

#include <array>
#include <numeric>

#include "allocator/base/bytes.hpp"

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
