#include "shim/python/code_ends.hpp"

#include "allocator/base/spin_lock.hpp"

namespace cudapool::python {

void CodeEnds::wrap(Destructor* destructor) noexcept {
  static constinit SpinLock lock;
  static constinit Destructor* wrapped = nullptr;
  const Guard guard{lock};
  const Destructor current = __atomic_load_n(destructor, __ATOMIC_ACQUIRE);
  // Anything else in the same place is this wrapper, or another tool's that leads to it.
  if (destructor == wrapped && current != original_.load()) return;
  wrapped = destructor;
  original_.store(current);
  // An interpreter that was unloaded took its code objects with it.
  for (auto& count : counts_) count.fetch_add(1, std::memory_order_relaxed);
  __atomic_store_n(destructor, &count_and_destroy, __ATOMIC_RELEASE);
}

void CodeEnds::count_and_destroy(Pointer code) {
  count_at(code).fetch_add(1, std::memory_order_relaxed);
  original_.load()(code);
}

}  // namespace cudapool::python
