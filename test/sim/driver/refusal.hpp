// Inside the driver an error is thrown, and the entry point returns its code.
#pragma once

#include <type_traits>

#include "test/sim/driver_api.hpp"

namespace cudapool::sim {

struct Refusal {
  CUresult code;
};

[[noreturn]] inline void refuse(CUresult code) { throw Refusal{code}; }

inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) refuse(code);
}

// An out-parameter that the caller must give.
template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// An out-parameter that the caller may leave null.
template <class T>
void put(T* pointer, std::type_identity_t<T> value) {
  if (pointer != nullptr) *pointer = value;
}

}  // namespace cudapool::sim
