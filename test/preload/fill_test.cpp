// What CUDAPOOL_FILL writes into new blocks, and what it spares.
#include "test/preload/pooled_run.hpp"

namespace cudapool::preload {
namespace {

std::uint64_t memsets() { return cudasim_calls("cuMemsetD8Async"); }

}  // namespace

TEST_CASE("FILL overwrites what a block held before", "[settings]") {
  if (in_scenario()) {
    const bool zero = variable("CUDAPOOL_FILL") != "poison";
    for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
      for (const std::size_t size : {std::size_t{1001}, 3 * MiB}) {
        for (int time = 0; time < 3; ++time) {
          CAPTURE(kind, size, time);
          const Blocks blocks(kind, 1, size);
          const int first = contents(blocks[0], 1);
          const int last = contents(inside(blocks[0], size - 1), 1);
          for (const int byte : {first, last}) CHECK((zero ? byte == 0 : byte != 0 && byte != 1));
          fill(blocks[0], 1, size);
        }
      }
    }
    return;
  }
  for (const std::string how : {"zero", "always", "poison"}) PooledRun({"CUDAPOOL_FILL=" + how});
}

TEST_CASE("FILL never overwrites what the program writes on a stream of its own", "[settings]") {
  if (in_scenario()) {
    const Stream stream;
    const Hold hold(nullptr, Hold::lasting);
    for (const Kind kind : {Kind::plain, Kind::async}) {
      void* block = nullptr;
      MUST(try_allocate(kind, &block, KiB, stream));
      MUST(cudaMemsetAsync(block, 1, KiB, stream));
      MUST(cudaStreamSynchronize(stream));
      CHECK_FALSE(hold.over());
    }
    return;
  }
  PooledRun({"CUDAPOOL_FILL=poison"});
}

TEST_CASE("FILL copes with a block that a stream has filled and never freed", "[settings]") {
  if (in_scenario()) {
    const Stream first;
    const Stream second;
    MUST(cudaFreeAsync(allocate_on(first, MiB), first));
    MUST(cudaStreamSynchronize(first));
    MUST(cudaFree(allocate_on(second, MiB)));
    const Blocks next(Kind::async, 2, 300 * KiB);
    next.mark();
    MUST(cudaDeviceSynchronize());
    next.check_marks();
    return;
  }
  PooledRun({"CUDAPOOL_FILL=always"});
}

TEST_CASE("only FILL=none leaves old data in a plain block", "[fill]") {
  if (!in_scenario()) {
    const PooledRun run({"CUDAPOOL_FILL=none"});
    return;
  }
  fill(Blocks(Kind::plain, 1, 4 * MiB)[0], 7, 4 * MiB);
  CHECK(contents(Blocks(Kind::plain, 1, 4 * MiB)[0], 4 * MiB) == 7);
}

TEST_CASE("FILL=always clears an async block that the driver would leave as it was", "[fill]") {
  if (!in_scenario()) {
    for (const std::string how : {"zero", "always"}) PooledRun({"CUDAPOOL_FILL=" + how});
    return;
  }
  void* used = allocate_on(nullptr, MiB);
  MUST(cudaMemsetAsync(used, 7, MiB));
  MUST(cudaFreeAsync(used, nullptr));
  CHECK(contents(allocate_on(nullptr, MiB), MiB) == (variable("CUDAPOOL_FILL") == "zero" ? 7 : 0));
}

TEST_CASE("memory that is known to be zero isn't cleared", "[fill]") {
  if (!in_scenario()) {
    const PooledRun run;
    return;
  }
  const Gpu gpu;
  for (const Kind kind : {Kind::plain, Kind::async}) {
    for (const std::size_t size : {KiB, 5 * MiB}) allocate(kind, size);
  }
  CHECK(memsets() == 0);
  churn(Kind::plain, 16 * MiB, 10);
  CHECK(memsets() == 10);
}

TEST_CASE("async blocks under a raised release threshold are never cleared", "[fill]") {
  if (!in_scenario()) {
    const PooledRun run;
    return;
  }
  const Gpu gpu;
  cudaMemPool_t pool = nullptr;
  std::uint64_t threshold = UINT64_MAX;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  for (int round = 0; round < 10; ++round) {
    churn(Kind::async, 16 * MiB, 1);
    MUST(cudaDeviceSynchronize());
  }
  CHECK(memsets() == 0);
}

TEST_CASE("a block that can't be cleared is never handed out", "[fill]") {
  if (!in_scenario()) {
    const PooledRun run;
    return;
  }
  const Gpu gpu;
  for (const char* call : {"cuMemsetD8Async", "cuEventRecord", "cuCtxWaitEvent"}) {
    for (const Kind kind : {Kind::plain, Kind::async}) {
      for (const std::size_t size : {MiB, 8 * MiB}) {
        CAPTURE(call, kind, size);
        void* used = allocate(kind, size);
        fill(used, 7, size);
        cudasim_fail(call, 1, CUDA_ERROR_UNKNOWN);
        MUST(release(kind, used));
        MUST(cudaDeviceSynchronize());
        const Blocks blocks(kind, 2, size);
        cudasim_fail(nullptr, 0, 0);
        CHECK(contents(blocks[0], size) == 0);
        CHECK(contents(blocks[1], size) == 0);
      }
    }
  }
}

TEST_CASE("a fill that fails is told", "[fill]") {
  if (in_scenario()) {
    const Gpu gpu;
    cudasim_fail("cuMemsetD8Async", 1, CUDA_ERROR_UNKNOWN);
    return churn(Kind::plain, KiB, 1);
  }
  CHECK(PooledRun({"CUDAPOOL_FILL=poison"}).mentions("failed to fill"));
}

}  // namespace cudapool::preload
