// Stream-ordered memory is never reused before its stream has passed the free.
#include <optional>

#include "test/conformance/rig/streams.hpp"

// What the calls become under nvcc's --default-stream per-thread.
extern "C" cudaError_t cudaMallocAsync_ptsz(void** block, size_t size, cudaStream_t stream);
extern "C" cudaError_t cudaFreeAsync_ptsz(void* block, cudaStream_t stream);

namespace conformance {

GPU_CASE("a block freed on a busy stream is not handed to another caller", "[streams]") {
  const Kind made = GENERATE(Kind::plain, Kind::async);
  const Kind next = GENERATE(Kind::plain, Kind::async);
  const std::size_t size = GENERATE(4 * KiB, 2 * MiB);
  CAPTURE(made);
  const Stream stream;
  const LateWrites late(made, size, stream);
  late.free_all(Kind::async, stream);
  late.check_new_blocks_are_safe(next);
}

GPU_CASE("reuse on the same stream keeps the order of its work", "[streams]") {
  constexpr std::size_t rounds = 20;
  const Stream stream;
  const Blocks results(Kind::pinned, 1, rounds);
  const Hold hold(stream, Hold::brief);
  for (std::size_t round = 0; round < rounds; ++round) {
    void* block = allocate_on(stream, 64 * KiB);
    MUST(cudaMemsetAsync(block, static_cast<int>(round), 64 * KiB, stream));
    MUST(cudaMemcpyAsync(inside(results[0], round), block, 1, cudaMemcpyDeviceToHost, stream));
    MUST(cudaFreeAsync(block, stream));
  }
  MUST(cudaStreamSynchronize(stream));
  for (std::size_t round = 0; round < rounds; ++round) {
    CHECK(static_cast<unsigned char*>(results[0])[round] == round);
  }
}

GPU_CASE("the rest of a block that its own stream reused in part is still busy", "[streams]") {
  const Stream stream;
  const Stream other;
  const LateWrites late(Kind::async, 256 * KiB, stream);
  late.free_all(Kind::async, stream);
  void* part = allocate_on(stream, 64 * KiB);
  check_safe_on(other, 64 * KiB);
  SUCCEEDS(cudaFreeAsync(part, stream));
}

GPU_CASE("a block is ordered by the stream that frees it", "[streams]") {
  const Stream maker;
  const Stream user;
  void* block = allocate_on(maker, MiB);
  MUST(cudaStreamSynchronize(maker));
  const Hold hold(user, Hold::brief);
  MUST(cudaMemsetAsync(block, 1, MiB, user));
  MUST(cudaFreeAsync(block, user));
  check_safe_on(maker, MiB);
}

GPU_CASE("a free on another thread keeps its stream's order", "[streams]") {
  const Stream stream;
  const LateWrites late(Kind::async, 64 * KiB, stream);
  on_another_thread([&] { late.free_all(Kind::async, stream); });
  late.check_new_blocks_are_safe(Kind::async);
}

GPU_CASE("waiting for one stream says nothing of another's frees", "[streams]") {
  const Stream stream;
  const Stream other;
  const LateWrites late(Kind::async, 64 * KiB, stream);
  late.free_all(Kind::async, stream);
  MUST(cudaStreamSynchronize(other));
  MUST(cudaStreamSynchronize(nullptr));
  check_safe_on(other, 64 * KiB);
}

GPU_CASE("waiting for an event says nothing of later frees", "[streams]") {
  const Stream stream;
  cudaEvent_t earlier = nullptr;
  MUST(cudaEventCreateWithFlags(&earlier, cudaEventDisableTiming));
  MUST(cudaEventRecord(earlier, stream));
  const LateWrites late(Kind::async, 64 * KiB, stream);
  late.free_all(Kind::async, stream);
  MUST(cudaEventSynchronize(earlier));
  late.check_new_blocks_are_safe(Kind::async);
  MUST(cudaEventDestroy(earlier));
}

GPU_CASE("a new stream doesn't inherit the frees of a destroyed one", "[streams]") {
  std::optional<Stream> stream(std::in_place);
  const LateWrites late(Kind::async, 64 * KiB, *stream);
  late.free_all(Kind::async, *stream);
  // The new stream is likely to get the old one's handle.
  stream.emplace();
  check_safe_on(*stream, 64 * KiB);
}

GPU_CASE("a block outlives the stream that made it", "[streams]") {
  void* block = nullptr;
  {
    const Stream stream;
    block = allocate_on(stream, MiB);
    MUST(cudaMemsetAsync(block, 250, MiB, stream));
  }
  MUST(cudaDeviceSynchronize());
  check_new_blocks_work(Kind::async, MiB);
  CHECK(contents(block, MiB) == 250);
  SUCCEEDS(cudaFreeAsync(block, nullptr));
}

GPU_CASE("each thread's per-thread stream has its own id", "[streams]") {
  if (!needs_driver(12000)) return;
  auto* get_id = driver_function<CUresult(CUstream, unsigned long long*)>("cuStreamGetId");
  unsigned long long mine = 0;
  unsigned long long theirs = 0;
  MUST(get_id(CU_STREAM_PER_THREAD, &mine));
  on_another_thread([&] {
    MUST(cudaFree(nullptr));
    MUST(get_id(CU_STREAM_PER_THREAD, &theirs));
  });
  CHECK(mine != theirs);
}

GPU_CASE("per-thread streams don't share freed blocks", "[streams]") {
  const LateWrites late(Kind::async, 64 * KiB, cudaStreamPerThread);
  late.free_all(Kind::async, cudaStreamPerThread);
  on_another_thread([] { check_safe_on(cudaStreamPerThread, 64 * KiB); });
}

GPU_CASE("a thread's frees stay ordered after it ends", "[streams]") {
  std::optional<LateWrites> late;
  on_another_thread([&] {
    late.emplace(Kind::async, 64 * KiB, cudaStreamPerThread);
    late->free_all(Kind::async, cudaStreamPerThread);
  });
  on_another_thread([] { check_safe_on(cudaStreamPerThread, 64 * KiB); });
}

GPU_CASE("the per-thread forms read stream 0 as the thread's own", "[streams]") {
  constexpr std::size_t size = 96 * KiB;
  void* late = nullptr;
  MUST(cudaMallocAsync_ptsz(&late, size, nullptr));
  const Hold hold(cudaStreamPerThread, Hold::brief);
  MUST(cudaMemsetAsync(late, 1, size, cudaStreamPerThread));
  MUST(cudaFreeAsync_ptsz(late, nullptr));
  on_another_thread([] {
    void* fresh = nullptr;
    MUST(cudaMallocAsync_ptsz(&fresh, size, nullptr));
    MUST(cudaMemsetAsync(fresh, 2, size, cudaStreamPerThread));
    MUST(cudaStreamSynchronize(cudaStreamPerThread));
    MUST(cudaDeviceSynchronize());
    CHECK(contents(fresh, size) == 2);
    SUCCEEDS(cudaFreeAsync_ptsz(fresh, nullptr));
  });
}

GPU_CASE("a non-blocking stream is not ordered after the default stream's frees", "[streams]") {
  const Stream other;
  cudaStream_t stream = GENERATE(cudaStream_t{}, cudaStreamLegacy);
  const LateWrites late(Kind::async, 64 * KiB, stream);
  late.free_all(Kind::async, stream);
  check_safe_on(other, 64 * KiB);
}

GPU_CASE("plain and async calls free each other's blocks, once", "[streams]") {
  const Kind made = GENERATE(Kind::plain, Kind::async);
  const Kind freed = GENERATE(Kind::plain, Kind::async);
  CAPTURE(made, freed);
  const Blocks neighbours(made, 2, 8 * KiB);
  neighbours.mark();
  void* block = allocate(made, 8 * KiB);
  SUCCEEDS(release(freed, block));
  MUST(cudaDeviceSynchronize());
  REFUSED(cudaFree(block), cudaErrorInvalidValue);
  check_new_blocks_work(made, 8 * KiB);
  neighbours.check_marks();
}

GPU_CASE("a host function may neither allocate nor free", "[streams]") {
  struct Calls {
    cudaStream_t stream;
    void* async;
    void* plain;
    std::vector<CUresult> results;
  };
  const Stream stream;
  const Blocks async(Kind::async, 1, KiB);
  const Blocks plain(Kind::plain, 1, KiB);
  warm_up(Kind::plain, KiB);
  MUST(cudaFreeAsync(allocate_on(stream, KiB), stream));
  Calls calls{stream, async[0], plain[0], {}};
  const auto make_calls = [](void* argument) {
    auto& own = *static_cast<Calls*>(argument);
    CUdeviceptr fresh = 0;
    own.results = {cuMemAllocAsync(&fresh, KiB, own.stream),
                   cuMemFreeAsync(address(own.async), own.stream), cuMemAlloc(&fresh, KiB),
                   cuMemFree(address(own.async)), cuMemFree(address(own.plain))};
  };
  MUST(cudaLaunchHostFunc(stream, make_calls, &calls));
  // The simulated GPU runs the function on a thread of its own only for a program that polls.
  while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) continue;
  CHECK(calls.results == std::vector(5, CUDA_ERROR_NOT_PERMITTED));
}

}  // namespace conformance
