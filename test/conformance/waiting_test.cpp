// Which calls wait for the GPU, and which must not.
#include <atomic>
#include <thread>

#include "test/conformance/rig/streams.hpp"

namespace conformance {

GPU_CASE("a free waits for every stream, even one that never used the block", "[waiting]") {
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  const std::size_t size = GENERATE(1 * KiB, 4 * MiB);
  const unsigned flags = GENERATE(cudaStreamDefault, cudaStreamNonBlocking);
  CAPTURE(kind, size, flags);
  const Stream stream(flags);
  const Blocks kept(kind, 1, KiB);
  void* block = allocate(kind, size);
  const Hold hold(stream, Hold::brief);
  MUST(cudaMemsetAsync(kept[0], 1, KiB, stream));
  MUST(release(kind, block));
  CHECK(hold.over());
}

GPU_CASE("a free waits for another thread's per-thread stream", "[waiting]") {
  void* block = allocate(Kind::plain, KiB);
  const Hold hold(cudaStreamPerThread, Hold::brief);
  MUST(cudaMemsetAsync(block, 1, KiB, cudaStreamPerThread));
  on_another_thread([&] { SUCCEEDS(cudaFree(block)); });
  CHECK(hold.over());
}

GPU_CASE("frees on many threads at once each wait for their own thread's work", "[waiting]") {
  std::atomic<int> early{0};
  const auto churn = [&early](cudaStream_t stream) {
    std::atomic<int> finished{0};
    const auto finish = [](void* count) { ++*static_cast<std::atomic<int>*>(count); };
    for (int round = 1; round <= 100; ++round) {
      void* block = nullptr;
      const bool is_done = cudaMalloc(&block, KiB) == cudaSuccess &&
                           cudaLaunchHostFunc(stream, finish, &finished) == cudaSuccess &&
                           cudaFree(block) == cudaSuccess && finished == round;
      early += is_done ? 0 : 1;
    }
    cudaStreamSynchronize(stream);
  };
  const std::vector<Stream> streams(4);
  std::vector<std::thread> threads;
  threads.reserve(streams.size());
  for (cudaStream_t stream : streams) threads.emplace_back(churn, stream);
  for (std::thread& thread : threads) thread.join();
  CHECK(early == 0);
}

GPU_CASE("work queued before a free never reaches the block's next owner", "[waiting]") {
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  const std::size_t size = GENERATE(4 * KiB, MiB + KiB);
  const Stream stream;
  const LateWrites late(kind, size, stream);
  late.free_all(kind);
  late.check_new_blocks_are_safe(kind);
}

GPU_CASE("a copy into pinned memory is complete once its source is freed", "[waiting]") {
  const Stream stream;
  const Blocks result(Kind::pinned, 1, KiB);
  void* source = allocate(Kind::plain, KiB);
  fill(result[0], 0, KiB);
  fill(source, 5, KiB);
  const Hold hold(stream, Hold::brief);
  MUST(cudaMemcpyAsync(result[0], source, KiB, cudaMemcpyDeviceToHost, stream));
  MUST(cudaFree(source));
  CHECK(static_cast<char*>(result[0])[KiB - 1] == 5);
}

GPU_CASE("allocating doesn't wait", "[waiting]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  const Stream stream;
  // Idle memory of another size tempts a pool to trim as it grows.
  warm_up(kind, 3 * MiB);
  std::vector<void*> blocks;
  {
    const Hold hold(stream, Hold::lasting);
    for (const std::size_t size : {KiB, MiB, kind == Kind::pinned ? 9 * MiB : 300 * MiB}) {
      MUST(try_allocate(kind, &blocks.emplace_back(), size, stream));
    }
    CHECK_FALSE(hold.over());
  }
  for (void* block : blocks) SUCCEEDS(release(kind, block, stream));
}

GPU_CASE("freeing a null pointer and asking for free memory don't wait", "[waiting]") {
  const Stream stream;
  const Hold hold(stream, Hold::lasting);
  MUST(cudaFree(nullptr));
  CHECK(free_memory() > 0);
  CHECK_FALSE(hold.over());
}

GPU_CASE("cudaFree of async memory doesn't wait", "[waiting]") {
  const Stream stream;
  void* block = allocate(Kind::async, GENERATE(1 * KiB, 40 * MiB));
  const Hold hold(stream, Hold::lasting);
  MUST(cudaFree(block));
  CHECK_FALSE(hold.over());
}

GPU_CASE("cudaFreeAsync doesn't wait, whichever call made the block", "[waiting]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  const std::size_t size = GENERATE(1 * KiB, 300 * MiB);
  CAPTURE(kind, size);
  const Stream stream;
  void* block = allocate(kind, size);
  const Hold hold(stream, Hold::lasting);
  MUST(cudaFreeAsync(block, stream));
  CHECK_FALSE(hold.over());
}

GPU_CASE("async memory doesn't tie one stream to another", "[waiting]") {
  const Stream busy;
  const Stream other;
  void* block = allocate_on(busy, 5 * MiB);
  MUST(cudaStreamSynchronize(busy));
  const Hold hold(busy, Hold::lasting);
  MUST(cudaFreeAsync(block, busy));
  void* fresh = allocate_on(other, 5 * MiB);
  MUST(cudaMemsetAsync(fresh, 1, 5 * MiB, other));
  MUST(cudaFreeAsync(fresh, other));
  MUST(cudaStreamSynchronize(other));
  CHECK_FALSE(hold.over());
}

}  // namespace conformance
