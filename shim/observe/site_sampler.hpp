// Chooses the blocks that get a call stack, since unwinding takes far longer than a hit does.
#pragma once

#include "allocator/base/hash_slot.hpp"
#include "profile/ledger/ledger.hpp"
#include "profile/sites/stack_budget.hpp"

namespace cudapool {

class SiteSampler {
 public:
  explicit SiteSampler(Allocator& allocator)
      : allocator_{allocator}, mode_{allocator.options().stacks} {}

  // For every new block. Nothing if it is to be passed over at once.
  std::optional<Interest> interest_in(Bytes bytes, bool raises_peak, bool grew) noexcept {
    ThreadState& own = thread_state();
    const bool is_suspect = raises_peak || is_wanted(bytes);
    if (--own.skip > 0 && own.tick_ms == allocator_.now_ms() && !is_suspect && !grew) [[likely]] {
      return std::nullopt;
    }
    if (grew) return Interest::growth;
    return is_suspect ? Interest::suspect : Interest::ordinary;
  }
  // For a block of some interest: calls `trace` if there is time for a stack.
  void sample(Bytes bytes, Interest interest, const std::function<void()>& trace) noexcept;
  // For a block that gets its site in another way.
  void count_call() noexcept { calls_.fetch_add(1, std::memory_order_relaxed); }
  // The allocations so far, but for those that threads are passing over.
  [[nodiscard]] std::uint64_t calls() const { return calls_.load(std::memory_order_relaxed); }

  // From housekeeping: learns the sizes of the blocks that pile up with no site.
  void find_wanted_sizes(Ledger& ledger);

 private:
  // A thread that is refused a stack doesn't ask again, or read the clock, for `skip` calls or
  // until the next tick.
  struct ThreadState {
    std::int32_t skip = 0;
    std::int32_t counted = 0;  // `skip` when the thread's calls were last added to calls_
    std::int64_t tick_ms = 0;
    bool suspects_refused = false;
  };
  static ThreadState& thread_state() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local ThreadState own;
    return own;
  }

  static constexpr unsigned wanted_bits = 4;
  static std::size_t slot_of(Bytes bytes) { return hash_slot(bytes, wanted_bits); }
  [[nodiscard]] bool is_wanted(Bytes bytes) const {
    return wanted_[slot_of(bytes)].load(std::memory_order_relaxed) == bytes;
  }

  Allocator& allocator_;
  const Stacks mode_;
  // The next block of such a size may show who leaks.
  std::array<std::atomic<Bytes>, 1U << wanted_bits> wanted_{};

  alignas(64) std::atomic<std::uint64_t> calls_{0};
  StackBudget budget_;

  // Only housekeeping uses these.
  std::int64_t next_survey_ms_ = 0;
  std::uint32_t surveyed_seconds_ = 0;
  Bytes untraced_at_survey_ = 0;
};

}  // namespace cudapool
