// Zeroes device memory on a context's side stream, for one GPU.
//
// A memset is a kernel, so it can't start while one of the program's fills the GPU, and that one
// may be waiting for the very thread that allocates. The program's work is therefore ordered after
// a memset only on an idle context. On a busy one the host watches the memset for a short while.
#pragma once

#include <mutex>

#include "shim/driver/context_handle.hpp"

namespace cudapool {

class Clearer {
 public:
  enum class Patience { brief, endless };

  // Held for the next two, and by whoever reads which bytes are dirty in order to clear them.
  std::mutex mutex;

  // All later work in the context waits for the memset, and the host doesn't. The context is idle,
  // and no stream is being captured.
  bool clear_before_later_work(ContextHandle& context, Address begin, Bytes bytes) noexcept;
  // False unless the bytes are zero now. The memset may then still come, until `settle` holds.
  bool clear_now(ContextHandle& context, Address begin, Bytes bytes, Patience patience) noexcept;

  [[nodiscard]] bool is_settled() const { return unfinished_.load() == nullptr; }
  // Before memory is unmapped, or shown to what no stream orders. It waits for a memset that later
  // work waits for. False if one that the host gave up on has yet to run.
  bool settle(Patience patience = Patience::brief) noexcept;
  // The context has ended, and its work with it.
  void forget(const ContextHandle& context) noexcept;

 private:
  bool start(ContextHandle& context, Address begin, Bytes bytes) noexcept;
  bool finish(Patience patience) noexcept;

  std::atomic<ContextHandle*> unfinished_{nullptr};  // whose side stream may still have a memset
  bool is_ordered_ = false;                          // later work waits for that one
};

}  // namespace cudapool
