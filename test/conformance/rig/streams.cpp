#include "test/conformance/rig/streams.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

namespace conformance {

Stream::Stream(unsigned flags) { MUST(cudaStreamCreateWithFlags(&stream_, flags)); }

struct Hold::State {
  std::chrono::steady_clock::time_point deadline;
  std::atomic<bool> released{false};
  std::atomic<bool> over{false};
};

Hold::Hold(cudaStream_t stream, std::chrono::milliseconds limit)
    : state_(std::make_shared<State>()) {
  state_->deadline = std::chrono::steady_clock::now() + limit;
  const auto stall = [](void* argument) {
    const std::unique_ptr<std::shared_ptr<State>> owner(
        static_cast<std::shared_ptr<State>*>(argument));
    State& state = **owner;
    while (!state.released && std::chrono::steady_clock::now() < state.deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    state.over = true;
  };
  MUST(cudaLaunchHostFunc(stream, stall, new std::shared_ptr<State>(state_)));
}

Hold::~Hold() { state_->released = true; }

bool Hold::over() const { return state_->over; }

std::size_t count_to_force_reuse(std::size_t size) {
  return std::clamp<std::size_t>(6 * MiB / size, 12, 96);
}

void check_safe_on(cudaStream_t stream, std::size_t size) {
  std::vector<void*> blocks(count_to_force_reuse(size));
  for (void*& block : blocks) {
    block = allocate_on(stream, size);
    MUST(cudaMemsetAsync(block, 2, size, stream));
  }
  MUST(cudaStreamSynchronize(stream));
  MUST(cudaDeviceSynchronize());
  int damaged = 0;
  for (void* block : blocks) {
    damaged += contents(block, size) == 2 ? 0 : 1;
    MUST(cudaFreeAsync(block, stream));
  }
  CAPTURE(size);
  CHECK(damaged == 0);
}

LateWrites::LateWrites(Kind kind, std::size_t size, cudaStream_t stream) : size_(size), blocks_(4) {
  // Memory left idle by earlier cases would be handed out before these blocks are.
  cudaMemPool_t pool = nullptr;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolTrimTo(pool, 0));
  for (void*& block : blocks_) MUST(try_allocate(kind, &block, size, stream));
  MUST(cudaStreamSynchronize(stream));
  hold_ = std::make_unique<Hold>(stream, Hold::brief);
  for (void* block : blocks_) MUST(cudaMemsetAsync(block, byte, size, stream));
}

void LateWrites::free_all(Kind kind, cudaStream_t stream) const {
  for (void* block : blocks_) MUST(release(kind, block, stream));
}

void LateWrites::check_new_blocks_are_safe(Kind kind) const {
  const Blocks fresh(kind, count_to_force_reuse(size_), size_);
  fresh.mark();
  MUST(cudaDeviceSynchronize());
  fresh.check_marks();
}

}  // namespace conformance
