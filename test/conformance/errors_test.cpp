// Misuse gets the driver's code, out-pointer and last error, and harms nothing.
#include <cstdint>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/kernels.hpp"
#include "test/conformance/rig/memory.hpp"

namespace conformance {

GPU_CASE("a request larger than the card fails with a null pointer", "[errors]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  warm_up(kind, KiB);
  for (const std::size_t size : {MiB * MiB, SIZE_MAX / 2 + 1, SIZE_MAX - 511, SIZE_MAX}) {
    CAPTURE(kind, size);
    void* block = &block;
    REFUSED(try_allocate(kind, &block, size), cudaErrorMemoryAllocation);
    CHECK(block == nullptr);
  }
  check_new_blocks_work(kind, KiB);
}

GPU_CASE("a pinned size that overflows when rounded up fails", "[errors]") {
  warm_up(Kind::pinned, KiB);
  for (const std::size_t size : {SIZE_MAX / 2 + 1, SIZE_MAX - 511, SIZE_MAX}) {
    CAPTURE(size);
    void* block = nullptr;
    REFUSED(cudaMallocHost(&block, size), cudaErrorMemoryAllocation);
    CHECK(block == nullptr);
  }
}

GPU_CASE("an image too large for the card fails", "[errors]") {
  warm_up(Kind::plain, KiB);
  void* image = nullptr;
  std::size_t pitch = 0;
  cudaPitchedPtr volume{};
  REFUSED(cudaMallocPitch(&image, &pitch, MiB, MiB), cudaErrorMemoryAllocation);
  REFUSED(cudaMalloc3D(&volume, cudaExtent{MiB, KiB, KiB}), cudaErrorMemoryAllocation);
  REFUSED(cudaMallocPitch(&image, &pitch, SIZE_MAX, 1), cudaErrorInvalidValue);
}

GPU_CASE("a null out-pointer is an invalid value", "[errors]") {
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
    CAPTURE(kind);
    warm_up(kind, KiB);
    REFUSED(try_allocate(kind, nullptr, KiB), cudaErrorInvalidValue);
  }
  void* image = nullptr;
  std::size_t pitch = 0;
  REFUSED(cudaMallocPitch(nullptr, &pitch, 8, 8), cudaErrorInvalidValue);
  REFUSED(cudaMallocPitch(&image, nullptr, 8, 8), cudaErrorInvalidValue);
  REFUSED(cudaMalloc3D(nullptr, cudaExtent{8, 8, 8}), cudaErrorInvalidValue);
  REFUSED(cudaHostAlloc(nullptr, KiB, 0), cudaErrorInvalidValue);
}

GPU_CASE("unknown flags for pinned memory are an invalid value", "[errors]") {
  warm_up(Kind::pinned, KiB);
  void* block = nullptr;
  REFUSED(cudaHostAlloc(&block, KiB, 0x80), cudaErrorInvalidValue);
}

GPU_CASE("freeing an interior pointer fails and leaves the block live", "[errors]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  const Blocks blocks(kind, 2, 4 * KiB);
  blocks.mark();
  REFUSED(release(kind, inside(blocks[0], 1)), cudaErrorInvalidValue);
  REFUSED(release(kind, inside(blocks[1], 512)), cudaErrorInvalidValue);
  check_new_blocks_work(kind, 4 * KiB);
  blocks.check_marks();
}

GPU_CASE("a double free fails and never releases a neighbour", "[errors]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  const std::size_t size = GENERATE(4 * KiB, 3 * MiB);
  CAPTURE(kind, size);
  // The first block of a fresh chunk has the chunk's own address.
  void* first = allocate(kind, size);
  const Blocks neighbours(kind, 2, size);
  neighbours.mark();
  MUST(release(kind, first));
  MUST(cudaDeviceSynchronize());
  REFUSED(release(kind, first), cudaErrorInvalidValue);
  check_new_blocks_work(kind, size);
  neighbours.check_marks();
}

GPU_CASE("memory is only freed by the call for its kind", "[errors]") {
  const Blocks plain(Kind::plain, 1, KiB);
  const Blocks async(Kind::async, 1, KiB);
  const Blocks pinned(Kind::pinned, 1, KiB);
  std::vector<char> host(KiB);
  REFUSED(cudaFree(host.data()), cudaErrorInvalidValue);
  REFUSED(cudaFree(pinned[0]), cudaErrorInvalidValue);
  REFUSED(cudaFreeAsync(host.data(), nullptr), cudaErrorInvalidValue);
  REFUSED(cudaFreeHost(host.data()), cudaErrorInvalidValue);
  REFUSED(cudaFreeHost(plain[0]), cudaErrorInvalidValue);
  REFUSED(cudaFreeHost(async[0]), cudaErrorInvalidValue);
}

GPU_CASE("a call that succeeds keeps the last error", "[errors]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  CHECK(cudaMalloc(nullptr, 1) == cudaErrorInvalidValue);
  warm_up(kind, KiB);
  warm_up(kind, KiB);
  on_another_thread([] { SUCCEEDS(cudaPeekAtLastError()); });
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  SUCCEEDS(cudaGetLastError());
}

TEST_CASE("a kernel's fault surfaces in cudaFree and stays", "[faults]") {
  if (!in_own_process()) return;
  const Gpu gpu;
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) warm_up(kind, KiB);
  void* block = allocate(Kind::plain, KiB);
  void* second = allocate(Kind::plain, KiB);
  void* pinned = allocate(Kind::pinned, KiB);
  void* async = allocate(Kind::async, KiB);
  MUST(launch(load_kernel("fault")));

  CHECK(cudaFree(block) == cudaErrorIllegalAddress);
  CHECK(cudaGetLastError() == cudaErrorIllegalAddress);
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
    CAPTURE(kind);
    CHECK(try_allocate(kind, &block, KiB) == cudaErrorIllegalAddress);
  }
  CHECK(cudaFree(second) == cudaErrorIllegalAddress);
  CHECK(cudaFreeHost(pinned) == cudaErrorIllegalAddress);
  CHECK(cudaFreeAsync(async, nullptr) == cudaErrorIllegalAddress);
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

TEST_CASE("a fault that a synchronisation found fails the next allocation", "[faults]") {
  if (!in_own_process()) return;
  const Gpu gpu;
  warm_up(Kind::plain, KiB);
  MUST(launch(load_kernel("fault")));
  CHECK(cudaStreamSynchronize(nullptr) == cudaErrorIllegalAddress);
  void* block = nullptr;
  CHECK(cudaMalloc(&block, KiB) == cudaErrorIllegalAddress);
}

}  // namespace conformance
