// The pool of managed memory.
#include <algorithm>
#include <cstring>
#include <thread>

#include "test/preload/pooled_run.hpp"

namespace cudapool::preload {
namespace {

char* new_managed(std::size_t size, unsigned flags = cudaMemAttachGlobal) {
  void* block = nullptr;
  MUST(cudaMallocManaged(&block, size, flags));
  return static_cast<char*>(block);
}

void churn_managed(std::size_t size) { MUST(cudaFree(new_managed(size))); }

}  // namespace

TEST_CASE("a managed block serves again, unless it is over a quarter too large", "[managed]") {
  if (in_scenario()) {
    for (const std::size_t size : {40 * MiB, 40 * KiB}) {
      for (const std::size_t fortieths : {40, 39, 32, 40}) churn_managed(size / 40 * fortieths);
      churn_managed(size / 40 * 30);
    }
    MUST(cudaFree(new_managed(40 * MiB, cudaMemAttachHost)));
    return;
  }
  const PooledRun run({GENERATE("CUDAPOOL_POOLS=all", "CUDAPOOL_POOLS=async,managed")});
  CHECK(run.figure("managed", "allocations") == 11);
  CHECK(run.figure("managed", "driver_allocations") == 5);
}

TEST_CASE("a managed block that was attached is detached, and no other is", "[managed]") {
  if (in_scenario()) {
    const Stream stream;
    char* block = new_managed(4 * MiB);
    MUST(cuStreamAttachMemAsync(stream, address(block), 0, CU_MEM_ATTACH_SINGLE));
    MUST(cudaFree(block));
    CHECK(cudasim_calls("cuStreamAttachMemAsync") == 2);
    churn_managed(4 * MiB);
    CHECK(cudasim_calls("cuStreamAttachMemAsync") == 2);
    return;
  }
  CHECK(PooledRun({"CUDAPOOL_POOLS=all"}).figure("managed", "driver_allocations") == 1);
}

TEST_CASE("a managed block whose flag was changed serves no other", "[managed]") {
  if (in_scenario()) {
    const unsigned off = 0;
    char* block = new_managed(4 * MiB);
    MUST(cuPointerSetAttribute(&off, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(block)));
    MUST(cudaFree(block));
    CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, new_managed(4 * MiB)) == 1);
    return;
  }
  CHECK(PooledRun({"CUDAPOOL_POOLS=all"}).figure("managed", "driver_frees") == 1);
}

TEST_CASE("a managed free waits for other GPUs, even with fences", "[managed]") {
  if (in_scenario()) {
    char* block = new_managed(4 * MiB);
    MUST(cudaSetDevice(1));
    const Stream stream;
    const Hold hold(stream, Hold::brief);
    MUST(cudaFree(block));
    CHECK(hold.over());
    return;
  }
  const PooledRun run({"CUDAPOOL_POOLS=all", "CUDAPOOL_FREE=fence", "CUDASIM_DEVICES=2"});
  CHECK(run.figure("managed", "driver_frees") == 0);
}

TEST_CASE("a reused managed block is filled if the user asks", "[managed]") {
  if (in_scenario()) {
    for (int round = 0; round < 2; ++round) {
      char* block = new_managed(2 * MiB);
      CHECK(std::all_of(block, block + 2 * MiB, [](char byte) { return byte == 0; }));
      std::memset(block, 7, 2 * MiB);
      MUST(cudaFree(block));
    }
    return;
  }
  const PooledRun run({"CUDAPOOL_POOLS=all", "CUDAPOOL_FILL=zero"});
  CHECK(run.figure("managed", "driver_allocations") == 1);
}

TEST_CASE("idle managed memory is bounded, and no limit binds it", "[managed]") {
  if (in_scenario()) {
    for (std::size_t step = 1; step <= 100; ++step) churn_managed(step * 2 * MiB);
    return;
  }
  const PooledRun automatic({"CUDAPOOL_POOLS=all", "CUDAPOOL_LIMIT=64M"});
  CHECK(automatic.figure("managed", "peak_reserved_bytes") <= 500 * MiB);
  const PooledRun set({"CUDAPOOL_POOLS=all", "CUDAPOOL_CACHE=8M"});
  CHECK(set.figure("managed", "reserved_bytes") <= 8 * MiB);
}

TEST_CASE("idle managed memory decays", "[managed]") {
  if (in_scenario()) {
    churn_managed(8 * MiB);
    for (int wait = 0; wait < 1000 && cudasim_allocations() != 0; ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
    return;
  }
  const PooledRun run({"CUDAPOOL_POOLS=all", "CUDAPOOL_DECAY=20ms"});
  CHECK(run.figure("managed", "driver_frees") == 1);
}

TEST_CASE("idle managed memory goes back when any other runs out", "[managed]") {
  if (in_scenario()) {
    churn_managed(8 * MiB);
    void* block = nullptr;
    const Kind kind = variable("KIND") == "plain" ? Kind::plain : Kind::async;
    MUST(try_allocate(kind, &block, 700 * MiB));
    REFUSED(try_allocate(kind, &block, 700 * MiB), cudaErrorMemoryAllocation);
    return;
  }
  const PooledRun run({"CUDAPOOL_POOLS=all", "CUDASIM_MEMORY=1G", "CUDAPOOL_DECAY=off",
                       GENERATE("KIND=plain", "KIND=async")});
  CHECK(run.figure("managed", "peak_reserved_bytes") == 8 * MiB);
  CHECK(run.figure("managed", "reserved_bytes") == 0);
}

}  // namespace cudapool::preload
