// What fits on the card fits whatever came before. These cases need the GPU to themselves.
#include <cstdlib>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/kernels.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

// The memory that is free as a case starts.
class Card {
 public:
  std::size_t percent(std::size_t share) const { return free_ / 100 * share / (2 * MiB) * 2 * MiB; }

  // Twice, so that a pool sees the memory reused and wants to keep it.
  void churn(Kind kind, std::size_t share) const {
    for (int round = 0; round < 2; ++round) const Blocks blocks(kind, share / 3, percent(3));
  }

 private:
  std::size_t free_ = free_memory();
};

void check_fits(Kind kind, std::size_t size) {
  CAPTURE(kind, size);
  void* block = nullptr;
  const cudaError_t result = try_allocate(kind, &block, size);
  CHECK(result == cudaSuccess);
  CHECK(cudaGetLastError() == result);
  if (result != cudaSuccess) return;
  fill(inside(block, size - KiB), 1, KiB);
  SUCCEEDS(release(kind, block));
  MUST(cudaDeviceSynchronize());
}

}  // namespace

// First, while this process holds no idle memory that it could give back under the child's eyes.
TEST_CASE("a kernel with a large stack runs after the card was filled and freed", "[pressure]") {
  if (!in_own_process()) return;
  const Gpu gpu;
  CUfunction kernel = load_kernel("big_stack");
  const Card card;
  card.churn(Kind::plain, 97);
  SUCCEEDS(launch(kernel));
  SUCCEEDS(cudaDeviceSynchronize());
  CHECK(free_memory() < card.percent(100));
}

GPU_CASE("97% of the card fits after most of it was used and freed", "[pressure]") {
  const Kind earlier = GENERATE(Kind::plain, Kind::async);
  const Kind later = GENERATE(Kind::plain, Kind::async);
  CAPTURE(earlier);
  const Card card;
  card.churn(earlier, 60);
  check_fits(later, card.percent(97));
}

GPU_CASE("small survivors don't pin the large blocks freed around them", "[pressure]") {
  const Card card;
  std::vector<void*> survivors;
  for (const std::size_t share : {40, 30, 20, 10, 5}) {
    warm_up(Kind::plain, card.percent(share));
    for (const std::size_t size : {KiB, MiB, 3 * MiB})
      survivors.push_back(allocate(Kind::plain, size));
  }
  check_fits(Kind::plain, card.percent(97));
  for (void* block : survivors) SUCCEEDS(cudaFree(block));
}

TEST_CASE("exported blocks are reused like any others", "[pressure]") {
  if (!needs_ipc_and_sync_memops()) return;
  const std::string reserve = GENERATE("CUDAPOOL_SIZE=0", "CUDAPOOL_SIZE=256M");
  if (!in_own_process(0, {reserve})) return;
  const Gpu gpu;
  const std::size_t before = really_free_memory();
  std::vector<void*> survivors;
  for (int round = 0; round < 2000; ++round) {
    void* temporary = allocate(Kind::plain, 960 * KiB);
    cudaIpcMemHandle_t handle{};
    MUST(cudaIpcGetMemHandle(&handle, temporary));
    survivors.push_back(allocate(Kind::plain, 64 * KiB));
    MUST(cudaFree(temporary));
  }
  CHECK(before - really_free_memory() <= 260 * MiB);
  for (void* block : survivors) MUST(cudaFree(block));
}

GPU_CASE("blocks somewhat smaller than their predecessors fill the card", "[pressure]") {
  const Card card;
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  { const Blocks larger(kind, 9, card.percent(5)); }
  const Blocks smaller(kind, 9, card.percent(3));
  check_fits(kind, card.percent(69));
}

GPU_CASE("free memory is reported as free, and can be taken", "[pressure]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  CAPTURE(kind);
  const Card card;
  card.churn(kind, 45);
  CHECK(free_memory() >= card.percent(99));
  {
    const Blocks live(kind, 1, card.percent(20));
    CHECK(free_memory() <= card.percent(81));
  }
  check_fits(Kind::plain, free_memory() - 64 * MiB);
}

GPU_CASE("a full card refuses, and serves again after a free", "[pressure]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  CAPTURE(kind);
  const Card card;
  {
    const Blocks most(kind, 3, card.percent(30));
    void* block = &block;
    REFUSED(try_allocate(kind, &block, card.percent(30)), cudaErrorMemoryAllocation);
    CHECK(block == nullptr);
    check_fits(kind, card.percent(7));
  }
  check_fits(kind, card.percent(30));
}

GPU_CASE("memory that a busy stream has freed serves another before it runs out", "[pressure]") {
  const Card card;
  const Stream busy;
  const Stream other;
  const std::size_t size = card.percent(60);
  void* first = allocate_on(busy, size);
  const Hold hold(busy, Hold::brief);
  MUST(cudaMemsetAsync(first, 1, MiB, busy));
  MUST(cudaFreeAsync(first, busy));
  void* second = allocate_on(other, size);
  SUCCEEDS(cudaMemsetAsync(second, 2, MiB, other));
  MUST(cudaStreamSynchronize(other));
  MUST(cudaDeviceSynchronize());
  CHECK(contents(second, MiB) == 2);
  SUCCEEDS(cudaFreeAsync(second, other));
}

// A real driver refuses this, so only a pool has to get it right.
GPU_CASE("scattered blocks that a busy stream has freed serve it as one, at once", "[pressure]") {
  if (std::getenv("LD_PRELOAD") == nullptr) return skip("needs a pool");
  const Card card;
  const Stream stream;
  const std::size_t size = card.percent(9);
  std::vector<void*> blocks(10);
  for (void*& block : blocks) fill(block = allocate(Kind::async, size), 1, MiB);
  void* large = nullptr;
  {
    const Hold hold(stream, Hold::lasting);
    for (std::size_t index = 0; index < blocks.size(); index += 2) {
      MUST(cudaMemsetAsync(blocks[index], 2, MiB, stream));
      MUST(cudaFreeAsync(blocks[index], stream));
    }
    large = allocate_on(stream, 3 * size);
    MUST(cudaMemsetAsync(large, 3, MiB, stream));
    CHECK_FALSE(hold.over());
  }
  MUST(cudaDeviceSynchronize());
  CHECK(contents(large, MiB) == 3);
  SUCCEEDS(cudaFreeAsync(large, stream));
  for (std::size_t index = 1; index < blocks.size(); index += 2) {
    CHECK(contents(blocks[index], MiB) == 1);
    SUCCEEDS(cudaFreeAsync(blocks[index], stream));
  }
  MUST(cudaDeviceSynchronize());
  check_fits(Kind::plain, card.percent(97));
}

GPU_CASE("other allocators get the memory that was freed", "[pressure]") {
  const Card card;
  card.churn(Kind::plain, 45);
  const std::size_t size = card.percent(70);

  SECTION("physical memory") {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemGenericAllocationHandle memory = 0;
    MUST(cuMemCreate(&memory, size, &properties, 0));
    SUCCEEDS(cuMemRelease(memory));
  }
  SECTION("arrays") {
    const cudaChannelFormatDesc texel{32, 32, 32, 32, cudaChannelFormatKindFloat};
    constexpr std::size_t width = MiB / 16;
    std::vector<cudaArray_t> arrays(10);
    for (cudaArray_t& array : arrays) {
      SUCCEEDS(cudaMallocArray(&array, &texel, width, size / arrays.size() / MiB, 0));
    }
    for (cudaArray_t array : arrays) SUCCEEDS(cudaFreeArray(array));
  }
  SECTION("pitched memory") {
    void* image = nullptr;
    std::size_t pitch = 0;
    MUST(cudaMallocPitch(&image, &pitch, MiB, size / MiB));
    SUCCEEDS(cudaFree(image));
  }
  SECTION("a program's own pool") {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t own = nullptr;
    void* block = nullptr;
    MUST(cudaMemPoolCreate(&own, &properties));
    SUCCEEDS(cudaMallocFromPoolAsync(&block, size, own, nullptr));
    SUCCEEDS(cudaFreeAsync(block, nullptr));
    MUST(cudaDeviceSynchronize());
    SUCCEEDS(cudaMemPoolDestroy(own));
  }
  SUCCEEDS(cudaGetLastError());
}

}  // namespace conformance
