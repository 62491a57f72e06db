// The driver's memory pools: the default one stays truthful, and a program's own is its own.
#include <cstdint>
#include <thread>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

cudaMemPool_t default_pool() {
  cudaMemPool_t pool = nullptr;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

std::uint64_t counter(cudaMemPool_t pool, cudaMemPoolAttr which) {
  std::uint64_t value = 0;
  MUST(cudaMemPoolGetAttribute(pool, which, &value));
  return value;
}

void set_counter(cudaMemPool_t pool, cudaMemPoolAttr which, std::uint64_t value) {
  MUST(cudaMemPoolSetAttribute(pool, which, &value));
}

}  // namespace

GPU_CASE("the default pool counts the bytes in use", "[pools]") {
  cudaMemPool_t pool = default_pool();
  const std::size_t size = GENERATE(4 * KiB, 6 * MiB);
  const std::uint64_t before = counter(pool, cudaMemPoolAttrUsedMemCurrent);
  {
    const Blocks blocks(Kind::async, 3, size);
    const Blocks not_from_the_pool(Kind::plain, 1, size);
    CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before + 3 * size);
    CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) >= before + 3 * size);
    CHECK(attribute<cudaMemPool_t>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, blocks[1]) == pool);
    CHECK(attribute<cudaMemPool_t>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, not_from_the_pool[0]) ==
          nullptr);
  }
  CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before);
}

GPU_CASE("the default pool's peak follows use, and can be reset", "[pools]") {
  cudaMemPool_t pool = default_pool();
  warm_up(Kind::async, 20 * MiB);
  const std::uint64_t before = counter(pool, cudaMemPoolAttrUsedMemCurrent);
  CHECK(counter(pool, cudaMemPoolAttrUsedMemHigh) >= before + 40 * MiB);
  set_counter(pool, cudaMemPoolAttrUsedMemHigh, 0);
  warm_up(Kind::async, 3 * MiB);
  CHECK(counter(pool, cudaMemPoolAttrUsedMemHigh) == before + 6 * MiB);
}

GPU_CASE("the default pool keeps its threshold, and trimming empties it", "[pools]") {
  cudaMemPool_t pool = default_pool();
  MUST(cudaMemPoolTrimTo(pool, 0));
  const std::uint64_t before = counter(pool, cudaMemPoolAttrReservedMemCurrent);
  CHECK(counter(pool, cudaMemPoolAttrReleaseThreshold) == 0);
  set_counter(pool, cudaMemPoolAttrReleaseThreshold, UINT64_MAX);
  warm_up(Kind::async, 100 * MiB);
  CHECK(counter(pool, cudaMemPoolAttrReleaseThreshold) == UINT64_MAX);
  CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) >= 200 * MiB);
  MUST(cudaMemPoolTrimTo(pool, 0));
  CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) == before);
  set_counter(pool, cudaMemPoolAttrReleaseThreshold, 0);
}

GPU_CASE("trimming keeps its minimum, and reading the free memory trims nothing", "[pools]") {
  cudaMemPool_t pool = default_pool();
  set_counter(pool, cudaMemPoolAttrReleaseThreshold, UINT64_MAX);
  set_counter(pool, cudaMemPoolAttrReservedMemHigh, 0);
  warm_up(Kind::async, 200 * MiB);
  const std::uint64_t warm = counter(pool, cudaMemPoolAttrReservedMemCurrent);
  free_memory();
  CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) == warm);
  MUST(cudaMemPoolTrimTo(pool, 150 * MiB));
  CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) >= 150 * MiB);
  CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) <= 182 * MiB);
  CHECK(counter(pool, cudaMemPoolAttrReservedMemHigh) >= warm);
  set_counter(pool, cudaMemPoolAttrReleaseThreshold, 0);
}

GPU_CASE("a producer and a consumer that wait for each other share one buffer", "[pools]") {
  constexpr std::size_t size = 64 * MiB;
  cudaMemPool_t pool = default_pool();
  MUST(cudaMemPoolTrimTo(pool, 0));
  const std::uint64_t before = counter(pool, cudaMemPoolAttrReservedMemCurrent);
  const Stream producer;
  const Stream consumer;
  cudaEvent_t event = nullptr;
  MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const auto order = [&](cudaStream_t first, cudaStream_t second) {
    MUST(cudaEventRecord(event, first));
    MUST(cudaStreamWaitEvent(second, event, 0));
  };
  {
    const Hold hold(consumer, Hold::lasting);
    for (int round = 0; round < 8; ++round) {
      void* buffer = allocate_on(producer, size);
      order(producer, consumer);
      MUST(cudaFreeAsync(buffer, consumer));
      order(consumer, producer);
    }
    CHECK_FALSE(hold.over());
    CHECK(counter(pool, cudaMemPoolAttrReservedMemCurrent) <= before + size + 32 * MiB);
  }
  MUST(cudaDeviceSynchronize());
  MUST(cudaEventDestroy(event));
}

GPU_CASE("an event that has been recorded again no longer stands for the frees", "[pools]") {
  const Stream busy;
  const Stream idle;
  const Stream waiter;
  constexpr std::size_t size = 4 * MiB;
  cudaEvent_t event = nullptr;
  MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const LateWrites late(Kind::async, size, busy);
  late.free_all(Kind::async, busy);
  MUST(cudaEventRecord(event, busy));
  SECTION("in another stream") { MUST(cudaEventRecord(event, idle)); }
  SECTION("or made anew") {
    MUST(cudaEventDestroy(event));
    MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  }
  MUST(cudaStreamWaitEvent(waiter, event, 0));
  check_safe_on(waiter, size);
  MUST(cudaEventDestroy(event));
}

GPU_CASE("an async block is no mapping of the program's own, and takes SYNC_MEMOPS", "[pools]") {
  const Blocks blocks(Kind::async, 2, 3 * MiB);
  CUmemGenericAllocationHandle handle = 0;
  CHECK(cuMemRetainAllocationHandle(&handle, blocks[1]) == CUDA_ERROR_INVALID_VALUE);
  const unsigned on = 1;
  SUCCEEDS(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(blocks[1])));
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, blocks[1]) == 1);
}

GPU_CASE("trimming spares live blocks and those that a stream still uses", "[pools]") {
  const Stream stream;
  const Blocks live(Kind::async, 2, 64 * KiB);
  live.mark();
  const LateWrites late(Kind::async, 2 * MiB, stream);
  late.free_all(Kind::async, stream);
  MUST(cudaMemPoolTrimTo(default_pool(), 0));
  late.check_new_blocks_are_safe(Kind::async);
  live.check_marks();
}

GPU_CASE("a program's own pool serves the calls aimed at it", "[pools]") {
  warm_up(Kind::async, MiB);
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  cudaMemPool_t own = nullptr;
  MUST(cudaMemPoolCreate(&own, &properties));

  void* named = nullptr;
  void* implied = nullptr;
  MUST(cudaMallocFromPoolAsync(&named, MiB, own, nullptr));
  MUST(cudaDeviceSetMemPool(0, own));
  SUCCEEDS(cudaMallocAsync(&implied, MiB, nullptr));
  MUST(cudaDeviceSetMemPool(0, default_pool()));
  const Blocks ordinary(Kind::async, 1, MiB);
  CHECK(counter(own, cudaMemPoolAttrUsedMemCurrent) == 2 * MiB);
  CHECK(attribute<cudaMemPool_t>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, implied) == own);

  SUCCEEDS(cudaFreeAsync(named, nullptr));
  SUCCEEDS(cudaFreeAsync(implied, nullptr));
  MUST(cudaDeviceSynchronize());
  CHECK(counter(own, cudaMemPoolAttrUsedMemCurrent) == 0);
  SUCCEEDS(cudaMemPoolDestroy(own));
}

GPU_CASE("naming the default pool is the same as leaving it out", "[pools]") {
  cudaMemPool_t pool = default_pool();
  const Blocks implied(Kind::async, 1, MiB);
  const std::uint64_t before = counter(pool, cudaMemPoolAttrUsedMemCurrent);
  void* named = nullptr;
  MUST(cudaMallocFromPoolAsync(&named, MiB, pool, nullptr));
  CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before + MiB);
  SUCCEEDS(cudaFreeAsync(named, nullptr));
  MUST(cudaDeviceSynchronize());
  CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before);
}

GPU_CASE("the default pool's access can be read and granted", "[pools]") {
  const Blocks blocks(Kind::async, 2, KiB);
  cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtNone};
  MUST(cudaMemPoolGetAccess(&access.flags, default_pool(), &access.location));
  CHECK(access.flags == cudaMemAccessFlagsProtReadWrite);
  if (!needs_peer_gpus()) return;

  access.location.id = 1;
  MUST(cudaMemPoolSetAccess(default_pool(), &access, 1));
  access.flags = cudaMemAccessFlagsProtNone;
  MUST(cudaMemPoolGetAccess(&access.flags, default_pool(), &access.location));
  CHECK(access.flags == cudaMemAccessFlagsProtReadWrite);
  MUST(cudaSetDevice(1));
  blocks.mark();
  MUST(cudaSetDevice(0));
  blocks.check_marks();
}

GPU_CASE("the default pool counts a block that another GPU's stream takes from it", "[pools]") {
  if (!needs_peer_gpus()) return;
  cudaMemPool_t pool = default_pool();
  warm_up(Kind::async, MiB);
  const std::uint64_t before = counter(pool, cudaMemPoolAttrUsedMemCurrent);
  MUST(cudaSetDevice(1));
  cudaMemPool_t other = nullptr;
  MUST(cudaDeviceGetDefaultMemPool(&other, 1));
  warm_up(Kind::async, MiB);
  const std::uint64_t other_before = counter(other, cudaMemPoolAttrUsedMemCurrent);
  void* block = nullptr;
  MUST(cudaMallocFromPoolAsync(&block, MiB, pool, nullptr));
  CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before + MiB);
  CHECK(counter(other, cudaMemPoolAttrUsedMemCurrent) == other_before);
  SUCCEEDS(cudaFreeAsync(block, nullptr));
  MUST(cudaDeviceSynchronize());
  CHECK(counter(pool, cudaMemPoolAttrUsedMemCurrent) == before);
}

TEST_CASE("with reuse turned off, a block stays with its stream until a wait", "[process]") {
  if (!in_own_process()) return;
  const Gpu gpu;
  const Stream first;
  const Stream second;
  const auto allow_reuse = [](int allowed) {
    for (const auto policy :
         {cudaMemPoolReuseFollowEventDependencies, cudaMemPoolReuseAllowOpportunistic,
          cudaMemPoolReuseAllowInternalDependencies}) {
      MUST(cudaMemPoolSetAttribute(default_pool(), policy, &allowed));
    }
  };
  // Before the first allocation, and after some.
  for (int round = 0; round < 2; ++round) {
    allow_reuse(0);
    void* freed = allocate_on(first, 64 * MiB);
    MUST(cudaFreeAsync(freed, first));
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    void* fresh = allocate_on(second, 64 * MiB);
    CHECK(fresh != freed);
    MUST(cudaFreeAsync(fresh, second));
    MUST(cudaDeviceSynchronize());
    allow_reuse(1);
    warm_up(Kind::async, 64 * MiB);
  }
}

TEST_CASE("pools of host or managed memory take nothing of a limit on the card", "[process]") {
#if CUDA_VERSION >= 13000
  if (!in_own_process(0, {"CUDAPOOL_LIMIT=128M"})) return;
  const Gpu gpu;
  if (!needs_driver(13000)) return;
  for (const bool managed : {false, true}) {
    CAPTURE(managed);
    cudaMemPoolProps properties{};
    properties.allocType = managed ? cudaMemAllocationTypeManaged : cudaMemAllocationTypePinned;
    properties.location = {managed ? cudaMemLocationTypeDevice : cudaMemLocationTypeHostNuma, 0};
    cudaMemPool_t pool = nullptr;
    MUST(cudaMemPoolCreate(&pool, &properties));
    void* block = nullptr;
    MUST(cudaMallocFromPoolAsync(&block, 160 * MiB, pool, nullptr));
    check_new_blocks_work(Kind::plain, 32 * MiB);
    SUCCEEDS(cudaFreeAsync(block, nullptr));
    MUST(cudaDeviceSynchronize());
    SUCCEEDS(cudaMemPoolDestroy(pool));
  }
#else
  skip("needs the headers of CUDA 13");
#endif
}

}  // namespace conformance
