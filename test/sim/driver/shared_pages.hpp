// Card memory for the driver's own small objects. They lie end to end, and a page is taken for as
// long as any of them touches it.
#pragma once

#include <memory>

#include "test/sim/driver/pages.hpp"

namespace cudapool::sim {

// Gives its bytes back when the last copy goes.
using Share = std::shared_ptr<void>;

class SharedPages {
 public:
  explicit SharedPages(Budget& card) : pages_(card) {}

  // Null if the card has no room. `bytes` is not 0.
  Share take(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t bytes() const { return pages_.bytes(); }

 private:
  void give(std::uint64_t start, std::uint64_t bytes);

  Ballast pages_;
  Gaps gaps_{0, std::uint64_t{1} << 60};
  std::map<std::uint64_t, unsigned> users_;  // By page.
};

}  // namespace cudapool::sim
