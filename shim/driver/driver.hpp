// The real driver's entry points. The library never loads the driver: it finds the program's.
#pragma once

#include <atomic>

#include "shim/driver/cuda.hpp"
#include "shim/driver/symbols.hpp"

namespace cudapool {

struct Symbol {
  std::atomic<void*> next{nullptr};  // the driver's function, or another library's hook for it
  std::atomic<void*> own{nullptr};   // always the driver's

  explicit operator bool() const { return next.load(std::memory_order_relaxed) != nullptr; }
};

template <typename Function>
struct Entry;

template <typename... Arguments>
struct Entry<CUresult(Arguments...)> : Symbol {
  CUresult operator()(Arguments... arguments) const {
    auto* function =
        reinterpret_cast<CUresult (*)(Arguments...)>(next.load(std::memory_order_relaxed));
    return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_INITIALIZED;
  }
};

// Some of the calls are deprecated, and programs make them all the same.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
struct Driver {
#define CUDAPOOL_ENTRY(symbol, ...) Entry<decltype(::symbol)> symbol;
  CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_ENTRY, CUDAPOOL_ENTRY, CUDAPOOL_ENTRY)
#undef CUDAPOOL_ENTRY

  std::atomic<void*> library{nullptr};
  std::atomic<bool> found{false};
};
#pragma GCC diagnostic pop

[[gnu::visibility("hidden")]] extern constinit Driver driver_entries;

// Takes no lock, so it is safe under the loader's lock and across a fork.
void find_driver() noexcept;

inline const Driver& driver() noexcept {
  if (!driver_entries.found.load(std::memory_order_acquire)) [[unlikely]] {
    find_driver();
  }
  return driver_entries;
}

}  // namespace cudapool
