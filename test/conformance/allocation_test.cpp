// Every allocating call of the runtime, in ordinary use.
#include <cstring>

#include "test/conformance/rig/memory.hpp"

namespace conformance {

GPU_CASE("blocks are aligned to 512 bytes and don't overlap", "[allocation]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  for (const std::size_t size : {std::size_t{1}, KiB / 2 + 1, 70 * KiB, MiB + 3}) {
    CAPTURE(kind, size);
    const Blocks blocks(kind, 5, size);
    for (std::size_t i = 0; i < 5; ++i) CHECK(address(blocks[i]) % 512 == 0);
    blocks.mark();
    blocks.check_marks();
  }
}

GPU_CASE("live blocks keep their contents while their neighbours come and go", "[allocation]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  struct Slot {
    void* block = nullptr;
    std::size_t size = 0;
  };
  std::vector<Slot> slots(23);
  const auto check_and_free = [&](std::size_t index) {
    CHECK(contents(slots[index].block, slots[index].size) == static_cast<int>(index));
    MUST(release(kind, slots[index].block));
  };
  for (std::size_t step = 0; step < 150; ++step) {
    const std::size_t index = step < slots.size() ? step : step * step % slots.size();
    if (step >= slots.size()) check_and_free(index);
    const std::size_t size = 1 + step * 7919 % (60 * KiB);
    slots[index] = {allocate(kind, size), size};
    fill(slots[index].block, static_cast<int>(index), size);
  }
  for (std::size_t index = 0; index < slots.size(); ++index) check_and_free(index);
}

GPU_CASE("a request for no bytes succeeds with a null pointer", "[allocation]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  warm_up(kind, KiB);
  void* block = &block;
  SUCCEEDS(try_allocate(kind, &block, 0));
  CHECK(block == nullptr);
  SUCCEEDS(release(kind, nullptr));
}

GPU_CASE("a pitch is the width rounded up to 512 bytes", "[allocation]") {
  constexpr std::size_t height = 37;
  for (const std::size_t width : {1, 512, 513, 1920 * 3}) {
    CAPTURE(width);
    const Blocks neighbours(Kind::plain, 2, 4 * KiB);
    neighbours.mark();
    void* image = nullptr;
    std::size_t pitch = 0;
    MUST(cudaMallocPitch(&image, &pitch, width, height));
    CHECK(pitch == (width + 511) / 512 * 512);
    CHECK(address(image) % 512 == 0);
    fill(image, 7, pitch * height);
    CHECK(contents(image, pitch * height) == 7);
    neighbours.check_marks();
    SUCCEEDS(cudaFree(image));
  }
}

GPU_CASE("a volume has room for every row of every slice", "[allocation]") {
  const cudaExtent extent{700, 11, 5};
  warm_up(Kind::plain, 64 * KiB);
  cudaPitchedPtr volume{};
  MUST(cudaMalloc3D(&volume, extent));
  CHECK(volume.pitch == 1024);
  CHECK(volume.xsize == extent.width);
  CHECK(volume.ysize == extent.height);
  const std::size_t size = volume.pitch * extent.height * extent.depth;
  fill(volume.ptr, 250, size);
  check_new_blocks_work(Kind::plain, 4 * KiB);
  CHECK(contents(volume.ptr, size) == 250);
  SUCCEEDS(cudaFree(volume.ptr));
}

GPU_CASE("an empty image or volume is a null pointer", "[allocation]") {
  void* image = &image;
  std::size_t pitch = 1;
  SUCCEEDS(cudaMallocPitch(&image, &pitch, 0, 8));
  CHECK(image == nullptr);
  image = &image;
  SUCCEEDS(cudaMallocPitch(&image, &pitch, 8, 0));
  CHECK(image == nullptr);
  cudaPitchedPtr volume{&image, 1, 1, 1};
  SUCCEEDS(cudaMalloc3D(&volume, cudaExtent{8, 8, 0}));
  CHECK(volume.ptr == nullptr);
}

GPU_CASE("pinned memory has the flags that it was asked with", "[allocation]") {
  constexpr unsigned kept = cudaHostAllocPortable | cudaHostAllocWriteCombined;
  for (const unsigned flags : {cudaHostAllocPortable, cudaHostAllocDefault, cudaHostAllocMapped,
                               cudaHostAllocWriteCombined, cudaHostAllocDefault}) {
    CAPTURE(flags);
    void* block = nullptr;
    MUST(cudaHostAlloc(&block, 8 * KiB, flags));
    unsigned actual = 0;
    SUCCEEDS(cudaHostGetFlags(&actual, block));
    // With unified addressing all pinned memory is mapped, whether asked for or not.
    CHECK((actual & kept) == (flags & kept));
    SUCCEEDS(cudaFreeHost(block));
  }
}

GPU_CASE("the host and the GPU see the same bytes of mapped memory", "[allocation]") {
  const Blocks neighbours(Kind::pinned, 2, KiB);
  void* block = nullptr;
  void* on_device = nullptr;
  MUST(cudaHostAlloc(&block, KiB, cudaHostAllocMapped));
  MUST(cudaHostGetDevicePointer(&on_device, block, 0));
  CHECK(on_device == block);
  fill(on_device, 9, KiB);
  CHECK(static_cast<char*>(block)[KiB - 1] == 9);
  SUCCEEDS(cudaFreeHost(block));
}

GPU_CASE("managed memory is usable from both sides", "[allocation]") {
  void* block = nullptr;
  MUST(cudaMallocManaged(&block, MiB, cudaMemAttachGlobal));
  std::memset(block, 3, MiB);
  CHECK(contents(block, MiB) == 3);
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, block) == 1);
  SUCCEEDS(cudaFree(block));
  REFUSED(cudaFree(block), cudaErrorInvalidValue);
}

GPU_CASE("threads allocate and free at once without sharing a block", "[allocation]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  const auto churn = [kind](int mark) {
    int failures = 0;
    for (std::size_t round = 1; round <= 40; ++round) {
      void* block = nullptr;
      char last = 0;
      const std::size_t size = round * 1500;
      if (try_allocate(kind, &block, size, cudaStreamPerThread) != cudaSuccess) return -1;
      cudaMemsetAsync(block, mark, size, cudaStreamPerThread);
      cudaMemcpyAsync(&last, inside(block, size - 1), 1, cudaMemcpyDefault, cudaStreamPerThread);
      cudaStreamSynchronize(cudaStreamPerThread);
      if (release(kind, block, cudaStreamPerThread) != cudaSuccess || last != mark) ++failures;
    }
    return failures;
  };
  std::vector<std::future<int>> threads(6);
  int mark = 0;
  for (auto& thread : threads) thread = std::async(std::launch::async, churn, ++mark);
  CAPTURE(kind);
  for (auto& thread : threads) CHECK(thread.get() == 0);
}

}  // namespace conformance
