// What the simulated driver and NVML both know a card by.
#pragma once

#include <unistd.h>

#include <array>
#include <cstring>

namespace cudapool::sim {

// Each login session has cards of its own, so tests that run at once are not each other's
// neighbours.
inline std::array<char, 16> device_uuid(int ordinal) {
  std::array<char, 16> uuid{"cudasim-"};
  const pid_t session = getsid(0);
  std::memcpy(&uuid[8], &session, sizeof session);
  uuid.back() = static_cast<char>(ordinal);
  return uuid;
}

}  // namespace cudapool::sim
