// CUDAPOOL_FREE=fence: the GPU orders the reuse, and the host waits only where that can't work.
#include "test/preload/pooled_run.hpp"

namespace cudapool::preload {
namespace {

// Whether freeing the block waits for a stream that is busy with it.
bool free_waits(Kind kind, void* block, std::chrono::milliseconds limit) {
  const Stream stream;
  const Hold hold(stream, limit);
  MUST(cudaMemsetAsync(block, 1, KiB, stream));
  MUST(release(kind, block));
  return hold.over();
}

}  // namespace

TEST_CASE("with a fence cudaFree returns at once, and reuse is still ordered", "[fence]") {
  if (in_scenario()) {
    CHECK_FALSE(free_waits(Kind::plain, allocate(Kind::plain, KiB), Hold::lasting));
    for (const std::size_t size : {4 * KiB, 3 * MiB}) {
      const Stream stream;
      const LateWrites late(Kind::plain, size, stream);
      late.free_all(Kind::plain);
      late.check_new_blocks_are_safe(Kind::plain);
    }
    cudasim_reset_calls();
    churn(Kind::plain, 3 * MiB, 100);
    CHECK(cudasim_calls("cuMemAlloc") + cudasim_calls("cuCtxSynchronize") == 0);
    return;
  }
  PooledRun({"CUDAPOOL_FREE=fence"});
}

TEST_CASE("a fence also orders a stream made after the free", "[fence]") {
  if (in_scenario()) {
    const Stream old;
    void* block = allocate(Kind::plain, MiB);
    const Hold hold(old, Hold::brief);
    MUST(cudaMemsetAsync(block, 1, MiB, old));
    MUST(cudaFree(block));
    const Blocks reused(Kind::plain, 1, MiB);
    const Stream young;
    MUST(cudaMemsetAsync(reused[0], 2, MiB, young));
    MUST(cudaStreamSynchronize(young));
    MUST(cudaDeviceSynchronize());
    CHECK(contents(reused[0], MiB) == 2);
    return;
  }
  PooledRun({"CUDAPOOL_FREE=fence"});
}

TEST_CASE("frees that a fence can't order still wait", "[fence]") {
  if (in_scenario()) {
    const std::string why = variable("WHY");
    const Kind kind = why == "pinned" ? Kind::pinned : Kind::plain;
    void* block = allocate(kind, KiB);
    if (why == "exported") {
      cudaIpcMemHandle_t handle{};
      MUST(cudaIpcGetMemHandle(&handle, block));
    } else if (why == "peer") {
      MUST(cudaSetDevice(1));
      MUST(cudaDeviceEnablePeerAccess(0, 0));
    }
    CHECK(free_waits(kind, block, Hold::brief));
    return;
  }
  for (const std::string why : {"pinned", "exported", "peer", "old driver"}) {
    CAPTURE(why);
    PooledRun({"CUDAPOOL_FREE=fence", "CUDASIM_DEVICES=2", "WHY=" + why,
               std::string("CUDASIM_DRIVER_VERSION=") + (why == "old driver" ? "12000" : "")});
  }
}

}  // namespace cudapool::preload
