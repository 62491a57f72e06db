#pragma once

#include <atomic>
#include <type_traits>

namespace cudapool {

template <typename Number>
void raise_to(std::atomic<Number>& value, std::type_identity_t<Number> to,
              std::memory_order order = std::memory_order_relaxed) noexcept {
  Number seen = value.load(order);
  while (seen < to && !value.compare_exchange_weak(seen, to, order)) {
  }
}

}  // namespace cudapool
