// Paces the questions about other streams that misses put to the driver. Each costs some twenty
// hits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cudapool {

// `allocations` is the arena's count so far, which serves as the clock.
class QuestionRation {
 public:
  [[nodiscard]] bool used_up(std::uint64_t allocations) const {
    return paid_at_ > allocations + burst * allocations_each;
  }

  void spend(std::uint64_t questions, std::uint64_t allocations) {
    // Questions still go out when there is no room to grow, and must not run up a lasting debt.
    paid_at_ = std::min(std::max(paid_at_, allocations) + questions * allocations_each,
                        allocations + 2 * burst * allocations_each);
  }

 private:
  static constexpr std::uint64_t allocations_each = 16;
  static constexpr std::uint64_t burst = 128;

  std::uint64_t paid_at_ = 0;
};

}  // namespace cudapool
