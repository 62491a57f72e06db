// Where the simulated driver's async pool puts blocks, and which pages it keeps.
#include <vector>

#include "test/sim/rig.hpp"

using namespace cudapool::sim;

namespace {

constexpr std::size_t pool_page = 32 * mebibyte;

struct OwnPool {
  OwnPool() {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    REQUIRE(cudaMemPoolCreate(&pool, &properties) == cudaSuccess);
  }
  ~OwnPool() {
    for (const CUdeviceptr block : live) cudaFreeAsync(pointer_to(block), stream);
    cudaDeviceSynchronize();
    cudaMemPoolDestroy(pool);
  }

  CUdeviceptr take(std::size_t bytes, cudaStream_t on = nullptr) {
    void* block = nullptr;
    REQUIRE(cudaMallocFromPoolAsync(&block, bytes, pool, on ? on : stream) == cudaSuccess);
    return live.emplace_back(address_of(block));
  }
  void give(CUdeviceptr block) {
    REQUIRE(cudaFreeAsync(pointer_to(block), stream) == cudaSuccess);
    std::erase(live, block);
  }
  void give_behind_work(CUdeviceptr block) {
    REQUIRE(cudaMemsetAsync(pointer_to(block), 1, 1, stream) == cudaSuccess);
    give(block);
  }
  std::uint64_t taken() const { return cudasim_used_bytes(0) - before; }

  cudaStream_t stream = new_stream();
  std::uint64_t before = cudasim_used_bytes(0);
  cudaMemPool_t pool = nullptr;
  std::vector<CUdeviceptr> live;
};

}  // namespace

TEST_CASE_METHOD(OwnPool, "async blocks lie end to end, across pages") {
  const CUdeviceptr small = take(1000);
  const CUdeviceptr spanning = take(40 * mebibyte + 1);
  CHECK(spanning == small + 1024);
  CHECK(take(1) == spanning + 40 * mebibyte + 512);
  CHECK(taken() == 2 * pool_page);
}

TEST_CASE_METHOD(OwnPool, "the mapping of an async pointer is the page under it") {
  const CUdeviceptr small = take(1000);
  const CUdeviceptr spanning = take(40 * mebibyte);
  const CUdeviceptr far = spanning + 39 * mebibyte;
  CHECK(attribute_of<CUdeviceptr>(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, spanning) == small);
  CHECK(attribute_of<CUdeviceptr>(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, far) ==
        small + pool_page);
  CHECK(attribute_of<std::size_t>(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, far) == pool_page);
  const auto id = [](CUdeviceptr address) {
    return attribute_of<std::uint64_t>(CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, address);
  };
  CHECK(id(spanning) == id(small));
  CHECK(id(far) != id(small));
  CHECK(attribute_of<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, far) == spanning);
}

TEST_CASE_METHOD(OwnPool, "a live async block pins its page and keeps its bytes") {
  const CUdeviceptr first = take(512);
  const CUdeviceptr between = take(3 * pool_page);
  const CUdeviceptr last = take(512);
  fill_now(last, 7, 512);
  give(between);
  REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(taken() == 2 * pool_page);
  give(first);
  REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(taken() == pool_page);
  CHECK(byte_at(last) == 7);
}

TEST_CASE_METHOD(OwnPool, "idle pages move under a block that fits no hole") {
  const CUdeviceptr first = take(2 * pool_page);
  const CUdeviceptr pin = take(pool_page);
  give(first);
  CHECK(take(3 * pool_page) == pin + pool_page);
  CHECK(taken() == 4 * pool_page);
}

TEST_CASE_METHOD(OwnPool, "a pending free serves its stream, and others after an event wait") {
  const CUdeviceptr block = take(pool_page);
  give_behind_work(block);
  CHECK(take(pool_page) == block);
  give_behind_work(block);
  CHECK(cudaMemPoolTrimTo(pool, 0) == cudaSuccess);
  CHECK(taken() == pool_page);

  cudaStream_t other = new_stream();
  CHECK(take(pool_page, other) != block);
  cudaEvent_t event = nullptr;
  REQUIRE(cudaEventCreate(&event) == cudaSuccess);
  REQUIRE(cudaEventRecord(event, stream) == cudaSuccess);
  REQUIRE(cudaStreamWaitEvent(other, event, 0) == cudaSuccess);
  CHECK(take(pool_page, other) == block);
}

TEST_CASE_METHOD(OwnPool, "on a full card a stream waits for another's free") {
  std::atomic<bool> earlier{};
  const CUdeviceptr block = take(10240 * mebibyte);
  raise_later(stream, earlier);
  give(block);
  cudaStream_t other = new_stream();
  CHECK(take(10240 * mebibyte, other) == block);
  CHECK_FALSE(earlier);
  CHECK(cudaStreamSynchronize(other) == cudaSuccess);
  CHECK(earlier);
}
