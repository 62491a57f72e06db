// What can be told of PyTorch from outside it.
#pragma once

#include <atomic>
#include <cstdint>

namespace cudapool::pytorch {

// Where libc10_cuda, which holds its allocators, lies. Empty until it is found.
struct Code {
  std::atomic<std::uintptr_t> begin{0};
  std::atomic<std::uintptr_t> size{0};
};
[[gnu::visibility("hidden")]] inline constinit Code allocator_code;

// Does nothing once it has found it.
void look_for_allocator() noexcept;

inline bool is_allocator(const void* caller) noexcept {
  const std::uintptr_t size = allocator_code.size.load(std::memory_order_acquire);
  return reinterpret_cast<std::uintptr_t>(caller) -
             allocator_code.begin.load(std::memory_order_relaxed) <
         size;
}

// False if each tensor is a call of CUDA. It is settled at the first call, as in PyTorch.
bool has_cache() noexcept;

// Whether this thread is the one on which PyTorch runs a GPU's backward pass.
bool is_backward_thread() noexcept;

// Marks this thread, for as long as it lasts, as in a call from PyTorch's allocator.
class AllocatorCall {
 public:
  explicit AllocatorCall(bool is_one) noexcept : was_one_{under_way()} {
    flag() = was_one_ || is_one;
  }
  AllocatorCall(const AllocatorCall&) = delete;
  AllocatorCall& operator=(const AllocatorCall&) = delete;
  ~AllocatorCall() { flag() = was_one_; }

  static bool under_way() noexcept { return flag(); }

 private:
  static bool& flag() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local bool is_one = false;
    return is_one;
  }

  const bool was_one_;
};

// Whether the call under way takes memory for PyTorch's cache, or gives some back.
inline bool is_cache_call() noexcept { return AllocatorCall::under_way() && has_cache(); }

// Set from a failed call of the cache until this thread's next tensor. By then it has emptied
// itself.
inline bool& cache_was_refused() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool was = false;
  return was;
}

}  // namespace cudapool::pytorch
