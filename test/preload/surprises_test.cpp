// The pool stays right when the driver runs out, or acts where no hook sees it.
#include <barrier>
#include <thread>

#include "test/preload/pooled_run.hpp"

namespace cudapool::preload {

TEST_CASE("calls that load code get idle memory when the card is full", "[surprises]") {
  const Gpu gpu;
  auto* kernel = static_cast<CUfunction>(cudasim_kernel("any"));
  const auto check_retried = [](const char* name, const auto& call) {
    CAPTURE(name);
    warm_up(Kind::plain, 4 * MiB);
    cudasim_fail(name, 1, CUDA_ERROR_OUT_OF_MEMORY);
    SUCCEEDS(call());
    CHECK(cudasim_failed_call() != nullptr);
  };
  check_retried("cuFuncSetAttribute", [&] {
    return cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0);
  });
  int blocks = 0;
  check_retried("cuOccupancyMaxActiveBlocksPerMultiprocessor", [&] {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, 0);
  });

  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUDA_KERNEL_NODE_PARAMS launch{};
  launch.func = kernel;
  MUST(cuGraphCreate(&graph, 0));
  check_retried("cuGraphAddKernelNode",
                [&] { return cuGraphAddKernelNode(&node, graph, nullptr, 0, &launch); });
  MUST(cuGraphDestroy(graph));

  CUdevResource processors{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  MUST(cuDeviceGetDevResource(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
  MUST(cuDevResourceGenerateDesc(&description, &processors, 1));
  MUST(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  check_retried("cuGreenCtxStreamCreate",
                [&] { return cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0); });
  MUST(cuGreenCtxDestroy(green));
}

TEST_CASE("a block that is freed unseen is no leak once its address is reused", "[surprises]") {
  if (in_scenario()) {
    const Gpu gpu;
    void* block = nullptr;
    auto* unseen_free = reinterpret_cast<decltype(&cuMemFree)>(unhooked_symbol("cuMemFree_v2"));
    MUST(cudaMallocManaged(&block, 8 * MiB));
    MUST(unseen_free(address(block)));
    MUST(cudaMallocManaged(&block, 8 * MiB));
    MUST(cudaFree(block));
    return;
  }
  const PooledRun run({"CUDAPOOL_STACKS=all"});
  CHECK(run.figure("managed", "live_blocks") == 0);
  CHECK(run.leaks() == 0);
}

TEST_CASE("a bad copy is told once for its site, and counted", "[surprises]") {
  if (in_scenario()) {
    const Blocks blocks(Kind::plain, 2, KiB);
    for (int time = 0; time < 3; ++time) {
      REFUSED(cudaMemset(blocks[0], 0, KiB + 4), cudaErrorInvalidValue);
    }
    return;
  }
  const PooledRun run;
  CHECK(run.mentions("bad copy: a copy or memset past the end of a block, at "));
  CHECK(run.part("bad_copies").starts_with(R"([{"allocated_at":[{)"));
  CHECK(run.part("bad_copies").find(R"("count":3)") != std::string::npos);
}

TEST_CASE("threads that find a reset together keep their new blocks", "[surprises]") {
  if (!in_scenario()) {
    const PooledRun run;
    return;
  }
  constexpr int threads = 4;
  const Gpu gpu;
  CUcontext primary = nullptr;
  MUST(cuCtxGetCurrent(&primary));
  auto* unseen_reset = reinterpret_cast<decltype(&cuDevicePrimaryCtxReset)>(
      unhooked_symbol("cuDevicePrimaryCtxReset_v2"));
  std::atomic<int> failures{0};
  std::barrier reset(threads, [&]() noexcept {
    unseen_reset(0);
    cuDevicePrimaryCtxRetain(&primary, 0);
  });
  std::barrier allocated(threads);
  std::vector<std::jthread> crew(threads);
  for (std::jthread& thread : crew) {
    thread = std::jthread([&] {
      cuCtxSetCurrent(primary);
      for (int round = 0; round < 300; ++round) {
        CUdeviceptr block = 0;
        std::size_t size = 0;
        reset.arrive_and_wait();
        failures += cuMemAlloc(&block, KiB) != CUDA_SUCCESS ? 1 : 0;
        allocated.arrive_and_wait();
        cuMemGetAddressRange(nullptr, &size, block);
        failures += size != KiB ? 1 : 0;
      }
    });
  }
  crew.clear();
  CHECK(failures == 0);
}

}  // namespace cudapool::preload
