// The frameworks whose tensors are seen.
#pragma once

#include "shim/observe/adapter.hpp"

namespace cudapool {

[[gnu::visibility("hidden")]] extern constinit Adapter pytorch_adapter;
inline constexpr std::array all_adapters{&pytorch_adapter};

// The adapter of the allocator whose code is at `caller`, or null.
inline Adapter* adapter_at(const void* caller) noexcept {
  for (Adapter* adapter : all_adapters) {
    const std::uintptr_t size = adapter->code_size.load(std::memory_order_acquire);
    const std::uintptr_t begin = adapter->code_begin.load(std::memory_order_relaxed);
    if (reinterpret_cast<std::uintptr_t>(caller) - begin < size) return adapter;
  }
  return nullptr;
}

}  // namespace cudapool
