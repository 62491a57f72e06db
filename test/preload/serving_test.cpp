// The pool really serves: the simulated driver counts the calls that reach it.
#include <optional>

#include "test/preload/pooled_run.hpp"

extern "C" cudaError_t cudaMallocAsync_ptsz(void** block, size_t size, cudaStream_t stream);
extern "C" cudaError_t cudaFreeAsync_ptsz(void* block, cudaStream_t stream);

namespace cudapool::preload {
namespace {

std::uint64_t driver_allocations() {
  std::uint64_t sum = 0;
  for (const char* name :
       {"cuMemAlloc", "cuMemAllocPitch", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
        "cuMemAllocHost", "cuMemHostAlloc", "cuMemCreate"}) {
    sum += cudasim_calls(name);
  }
  return sum;
}

// After a first time, `pair` reaches none of the driver's allocating calls.
template <class Pair>
void check_served(const char* name, const Pair& pair) {
  CAPTURE(name);
  pair();
  cudasim_reset_calls();
  for (int time = 0; time < 20; ++time) pair();
  CHECK(driver_allocations() == 0);
}

}  // namespace

TEST_CASE("repeated requests never reach the driver, and the report counts them", "[serving]") {
  if (in_scenario()) {
    for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) churn(kind, 3 * MiB, 200);
    CHECK(driver_allocations() == 3);
    allocate(Kind::plain, 1000);
    void* refused = nullptr;
    REFUSED(cudaMalloc(&refused, KiB * GiB), cudaErrorMemoryAllocation);
    return;
  }
  const PooledRun run;
  REQUIRE(run.messages().size() == 1);
  CHECK(run.messages()[0].starts_with("cudapool: out of memory: 1.00 TiB"));
  for (const std::string kind : {"device", "async", "pinned"}) {
    CAPTURE(kind);
    CHECK(run.figure(kind, "frees") == 200);
    CHECK(run.figure(kind, "peak_live_bytes") == 3 * MiB);
    CHECK(run.figure(kind, "failures") == (kind == "device" ? 1 : 0));
    CHECK(run.figure(kind, "live_bytes") == (kind == "device" ? 1000 : 0));
  }
  CHECK(run.figure("async", "allocations") == 200);
  CHECK(run.figure("async", "driver_allocations") == 1);
}

TEST_CASE("drivers that lack the newer calls are served too", "[serving]") {
  if (in_scenario()) {
    for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) churn(kind, 3 * MiB, 20);
    CHECK(driver_allocations() == 3);
    return;
  }
  for (const std::string version : {"11080", "12000", "12040"}) {
    CAPTURE(version);
    CHECK(PooledRun({"CUDASIM_DRIVER_VERSION=" + version}).figure("device", "frees") == 20);
  }
}

GPU_CASE("every form of allocating call is served", "[serving]") {
  void* block = nullptr;
  CUdeviceptr device = 0;
  std::size_t pitch = 0;
  check_served("cudaMallocPitch", [&] {
    MUST(cudaMallocPitch(&block, &pitch, 5000, 900));
    MUST(cudaFree(block));
  });
  check_served("cudaMalloc3D", [&] {
    cudaPitchedPtr volume{};
    MUST(cudaMalloc3D(&volume, cudaExtent{100, 100, 100}));
    MUST(cudaFree(volume.ptr));
  });
  check_served("cudaHostAlloc", [&] {
    MUST(cudaHostAlloc(&block, MiB, cudaHostAllocPortable));
    MUST(cudaFreeHost(block));
  });
  check_served("the per-thread forms", [&] {
    MUST(cudaMallocAsync_ptsz(&block, MiB, nullptr));
    MUST(cudaFreeAsync_ptsz(block, nullptr));
  });
  check_served("cuMemAlloc", [&] {
    MUST(cuMemAlloc(&device, 16 * MiB));
    MUST(cuMemFree(device));
  });
  check_served("cuMemAllocPitch", [&] {
    MUST(cuMemAllocPitch(&device, &pitch, 5000, 900, 4));
    MUST(cuMemFree(device));
  });
  check_served("cuMemAllocAsync", [&] {
    MUST(cuMemAllocAsync(&device, 16 * MiB, nullptr));
    MUST(cuMemFreeAsync(device, nullptr));
  });
  check_served("cuMemAllocHost", [&] {
    MUST(cuMemAllocHost(&block, MiB));
    MUST(cuMemFreeHost(block));
  });
  check_served("a new thread", [] { on_another_thread([] { churn(Kind::plain, 16 * MiB, 1); }); });
}

GPU_CASE("async memory moves between streams once they have passed the free", "[serving]") {
  check_served("short-lived streams", [] {
    const Stream stream;
    MUST(cudaFreeAsync(allocate_on(stream, 48 * MiB), stream));
    MUST(cudaStreamSynchronize(stream));
  });
}

GPU_CASE("async pairs on one stream cost neither events nor waits", "[serving]") {
  const Stream stream;
  MUST(cudaFreeAsync(allocate_on(stream, MiB), stream));
  cudasim_reset_calls();
  for (int round = 0; round < 1000; ++round) MUST(cudaFreeAsync(allocate_on(stream, MiB), stream));
  CHECK(cudasim_calls("cuEventRecord") < 50);
  CHECK(cudasim_calls("cuCtxSynchronize") + cudasim_calls("cuStreamSynchronize") == 0);
}

TEST_CASE("the pool serves again after a capture and after a reset", "[serving]") {
  if (in_scenario()) {
    const auto pair = [] { churn(Kind::plain, 16 * MiB, 1); };
    check_served("at first", pair);
    cudaGraph_t graph = nullptr;
    MUST(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    MUST(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    MUST(cudaGraphDestroy(graph));
    check_served("after a capture", pair);
    MUST(cudaDeviceReset());
    check_served("after a reset", pair);
    return;
  }
  CHECK(PooledRun().figure("device", "allocations") == 63);
}

TEST_CASE("managed and write-combined memory is counted and not pooled", "[serving]") {
  if (in_scenario()) {
    for (int time = 0; time < 5; ++time) {
      void* block = nullptr;
      MUST(cudaMallocManaged(&block, MiB, cudaMemAttachGlobal));
      MUST(cudaFree(block));
      MUST(cudaHostAlloc(&block, MiB, cudaHostAllocWriteCombined));
      MUST(cudaFreeHost(block));
    }
    CHECK(cudasim_allocations() == 0);
    return;
  }
  const PooledRun run;
  for (const char* kind : {"managed", "pinned"}) {
    for (const char* name : {"allocations", "driver_allocations", "frees"}) {
      CAPTURE(kind, name);
      CHECK(run.figure(kind, name) == 5);
    }
  }
}

TEST_CASE("one stream, or non-blocking ones, need no event for their order", "[serving]") {
  if (in_scenario()) {
    const std::string streams = variable("STREAMS");
    const Blocks target(Kind::plain, 1, KiB);
    std::optional<Stream> made;
    if (streams != "legacy") made.emplace(streams == "blocking" ? 0 : cudaStreamNonBlocking);
    cudaStream_t stream = made ? cudaStream_t{*made} : nullptr;
    for (int round = 0; round < 100; ++round) {
      if (streams == "non-blocking") MUST(cudaMemsetAsync(target[0], 1, KiB, nullptr));
      void* block = allocate_on(stream, KiB);
      MUST(cudaMemsetAsync(block, 1, KiB, stream));
      MUST(cudaFreeAsync(block, stream));
    }
    CHECK(cudasim_calls("cuEventRecord") == 0);
    return;
  }
  for (const std::string streams : {"legacy", "blocking", "non-blocking"}) {
    PooledRun({"STREAMS=" + streams});
  }
}

}  // namespace cudapool::preload
