// Calls of CUDA 13.1 to 13.5, and calls that no table has yet.
#include <array>
#include <atomic>

#include "test/preload/pooled_run.hpp"

namespace cudapool::preload {
namespace {

constexpr const char* latest_known = "CUDASIM_DRIVER_VERSION=13050";

std::size_t nodes_at_end_of_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  std::size_t nodes = 0;
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cuGraphGetNodes(graph, nullptr, &nodes));
  return nodes;
}

CUresult copy_with_attributes(void* to, void* from, std::size_t bytes, CUstream stream) {
  return driver_function<CUresult(void*, void*, std::size_t, void*, CUstream)>(
      "cuMemcpyWithAttributesAsync")(to, from, bytes, nullptr, stream);
}

}  // namespace

TEST_CASE("the newer copies are checked against their blocks", "[later]") {
  if (!in_scenario()) {
    const PooledRun run({latest_known});
    return;
  }
  const Blocks blocks(Kind::plain, 3, KiB);
  SUCCEEDS(copy_with_attributes(blocks[0], blocks[1], KiB, nullptr));
  CHECK(copy_with_attributes(blocks[0], blocks[1], KiB + 1, nullptr) == CUDA_ERROR_INVALID_VALUE);
  const Stream stream;
  std::array<CUdeviceptr, 2> to{address(blocks[0]), address(blocks[1])};
  std::array<CUdeviceptr, 2> from{address(blocks[2]), address(blocks[2])};
  std::array<std::size_t, 2> sizes{KiB, KiB + 1};
  CHECK(cuMemcpyBatchAsync(to.data(), from.data(), sizes.data(), 2, nullptr, nullptr, 0, stream) ==
        CUDA_ERROR_INVALID_VALUE);
  CHECK(cuStreamWriteValue32(stream, address(blocks[0]) + MiB / 2, 1, 0) ==
        CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE("a free waits for work that came through a newer call", "[later]") {
  if (!in_scenario()) {
    const PooledRun run({latest_known});
    return;
  }
  const Stream stream;
  const Blocks target(Kind::plain, 1, 4 * MiB);
  void* source = allocate(Kind::plain, 4 * MiB);
  fill(source, 7, 4 * MiB);
  MUST(cudaDeviceSynchronize());
  MUST(copy_with_attributes(target[0], source, 4 * MiB, stream));
  MUST(cudaFree(source));
  fill(allocate(Kind::plain, 4 * MiB), 9, 4 * MiB);
  CHECK(contents(target[0], 4 * MiB) == 7);

  static std::atomic<bool> has_run{false};
  void* block = allocate(Kind::plain, KiB);
  MUST(cudaDeviceSynchronize());
  MUST(driver_function<CUresult(CUstream, CUhostFn, void*, unsigned)>("cuLaunchHostFunc_v2")(
      stream, [](void*) { has_run = true; }, nullptr, 0));
  MUST(cudaFree(block));
  CHECK(has_run);
}

TEST_CASE("the pool serves again after a capture for graphics", "[later]") {
  if (in_scenario()) {
    const Stream stream;
    MUST(driver_function<CUresult(CUstream, void*)>("cuStreamBeginCaptureToCig")(stream, nullptr));
    MUST(driver_function<CUresult(CUstream)>("cuStreamEndCaptureToCig")(stream));
    return churn(Kind::async, MiB, 10);
  }
  CHECK(PooledRun({latest_known}).figure("async", "driver_allocations") == 1);
}

TEST_CASE("memory in a locality domain counts as the card's", "[later]") {
  if (in_scenario()) {
    const Gpu gpu;
    const CUmemLocation domain{static_cast<CUmemLocationType>(6), 1 << 8};
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = domain;
    CUmemGenericAllocationHandle handle = 0;
    MUST(cuMemCreate(&handle, 4 * MiB, &properties, 0));
    CUmemPoolProps pool_properties{};
    pool_properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    pool_properties.location = domain;
    CUmemoryPool pool = nullptr;
    CUdeviceptr block = 0;
    MUST(cuMemPoolCreate(&pool, &pool_properties));
    MUST(cuMemAllocFromPoolAsync(&block, 8 * MiB, pool, nullptr));
    return;
  }
  const PooledRun run({latest_known});
  CHECK(run.part("gpus").find(R"("mapped":4194304)") != std::string::npos);
  CHECK(run.figure("async", "live_bytes") == 8 * MiB);
  CHECK(run.figure("pinned", "live_bytes") == 0);
}

TEST_CASE("a driver that is newer than the table is served until an unknown call", "[later]") {
  if (in_scenario()) {
    const Stream stream;
    for (int round = 0; round < 10; ++round) MUST(cudaFreeAsync(allocate_on(stream, KiB), stream));
    CHECK(cudasim_calls("cuMemAllocAsync") == 0);
    void* plain = allocate(Kind::plain, KiB);
    using Begin = CUresult(CUstream, int, int, int, int, int, CUstreamCaptureMode);
    MUST(driver_function<Begin>("cuStreamBeginFutureCapture")(stream, 0, 0, 0, 0, 0,
                                                              CU_STREAM_CAPTURE_MODE_RELAXED));
    SUCCEEDS(cudaFreeAsync(allocate_on(stream, KiB), stream));
    SUCCEEDS(cudaFree(plain));
    CHECK(nodes_at_end_of_capture(stream) == 2);
    return;
  }
  const PooledRun run({"CUDASIM_DRIVER_VERSION=14000"});
  CHECK(run.mentions("cuStreamBeginFutureCapture"));
  CHECK(run.part("notes").find("cuStreamBeginFutureCapture") != std::string::npos);
}

TEST_CASE("a driver with an unknown free is only watched", "[later]") {
  if (in_scenario()) {
    void* first = allocate(Kind::plain, 64 * KiB);
    const Blocks second(Kind::plain, 1, 64 * KiB);
    MUST(driver_function<CUresult(void*)>("cuMemFreeFuture")(first));
    second.mark();
    second.check_marks();
    return;
  }
  const PooledRun run({"CUDASIM_DRIVER_VERSION=15000"});
  CHECK(run.figure("device", "driver_allocations") == 2);
  CHECK(run.mentions("this driver is too new"));
}

}  // namespace cudapool::preload
