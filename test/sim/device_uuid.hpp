// What the simulated driver and NVML both know a card by.
#pragma once

#include <array>

namespace cudapool::sim {

constexpr std::array<char, 16> device_uuid(int ordinal) {
  std::array<char, 16> uuid{"cudasim-device-"};
  uuid.back() = static_cast<char>(ordinal);
  return uuid;
}

}  // namespace cudapool::sim
