// What NVML says that each process holds of a card. It comes with the driver, but a container may
// lack it, and the toolkit its header.
#pragma once

#include <string>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

struct CardUser {
  unsigned pid = 0;  // in a container, perhaps the host's
  Bytes bytes = 0;
};

class NvmlCard {
 public:
  // The first one loads NVML.
  explicit NvmlCard(const std::string& uuid) noexcept;

  // Those that have a context on the card. Empty if NVML is missing or gives no sizes.
  [[nodiscard]] std::vector<CardUser> users() const noexcept;

 private:
  void* handle_ = nullptr;
};

}  // namespace cudapool
