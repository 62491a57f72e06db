// Streams, and work on them that is known not to have run yet.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "test/conformance/rig/memory.hpp"

namespace conformance {

class Stream {
 public:
  explicit Stream(unsigned flags = cudaStreamNonBlocking);
  ~Stream() { cudaStreamDestroy(stream_); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

// Stops a stream with a host function until the end of the scope, or until its time is up. A call
// after which `over()` is true has waited for the stream; one after which it is false has not.
class Hold {
 public:
  // For a call that should wait: long enough that one which doesn't is caught.
  static constexpr std::chrono::milliseconds brief{25};
  // For a call that should not wait: only runs out if it does.
  static constexpr std::chrono::milliseconds lasting{2000};

  Hold(cudaStream_t stream, std::chrono::milliseconds limit);
  ~Hold();
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  bool over() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// So many blocks of this size use up a pool's other idle memory, and make it turn to freed blocks.
std::size_t count_to_force_reuse(std::size_t size);

// Writes new blocks on `stream` at once, and reads them after all other work.
void check_safe_on(cudaStream_t stream, std::size_t size);

// Blocks that a held stream has yet to overwrite. Once freed, they damage whoever gets them early.
class LateWrites {
 public:
  static constexpr int byte = 0xEE;

  LateWrites(Kind kind, std::size_t size, cudaStream_t stream);

  // Frees them with the calls of this kind.
  void free_all(Kind kind, cudaStream_t stream = nullptr) const;
  // Allocates and writes blocks of the same size at once, and reads them after the late writes.
  void check_new_blocks_are_safe(Kind kind) const;

 private:
  std::size_t size_;
  std::vector<void*> blocks_;
  std::unique_ptr<Hold> hold_;
};

}  // namespace conformance
