// Two GPUs.
#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

int device_of(const void* block) {
  cudaPointerAttributes attributes{};
  MUST(cudaPointerGetAttributes(&attributes, block));
  return attributes.device;
}

}  // namespace

GPU_CASE("a block is on the GPU that was current", "[devices]") {
  if (!needs_peer_gpus()) return;
  for (const Kind kind : {Kind::plain, Kind::async}) {
    for (const int device : {0, 1, 0, 1}) {
      CAPTURE(kind);
      MUST(cudaSetDevice(device));
      const Blocks blocks(kind, 2, KiB);
      CHECK(device_of(blocks[1]) == device);
    }
  }
}

GPU_CASE("an async block is on its stream's GPU", "[devices]") {
  if (!needs_peer_gpus()) return;
  MUST(cudaSetDevice(1));
  const Stream stream;
  MUST(cudaSetDevice(0));
  warm_up(Kind::async, KiB);
  void* block = allocate_on(stream, KiB);
  CHECK(device_of(block) == 1);
  SUCCEEDS(cudaFreeAsync(block, stream));
  MUST(cudaStreamSynchronize(stream));
}

GPU_CASE("a free from another GPU waits for the block's own", "[devices]") {
  if (!needs_peer_gpus()) return;
  const Stream stream;
  void* block = allocate(Kind::plain, KiB);
  const Hold hold(stream, Hold::brief);
  MUST(cudaMemsetAsync(block, 1, KiB, stream));
  MUST(cudaSetDevice(1));
  SUCCEEDS(cudaFree(block));
  CHECK(hold.over());
  int device = 0;
  MUST(cudaGetDevice(&device));
  CHECK(device == 1);
}

GPU_CASE("a free waits for a peer that has access", "[devices]") {
  if (!needs_peer_gpus()) return;
  // Made before access is granted, which covers old blocks too.
  void* block = allocate(Kind::plain, KiB);
  MUST(cudaSetDevice(1));
  MUST(cudaDeviceEnablePeerAccess(0, 0));
  const Stream stream;
  const Hold hold(stream, Hold::brief);
  SUCCEEDS(cudaMemsetAsync(block, 1, KiB, stream));
  MUST(cudaSetDevice(0));
  SUCCEEDS(cudaFree(block));
  CHECK(hold.over());
  MUST(cudaSetDevice(1));
  SUCCEEDS(cudaDeviceDisablePeerAccess(0));
}

GPU_CASE("a block freed on another GPU's stream is not reused early", "[devices]") {
  if (!needs_peer_gpus()) return;
  const Stream stream;
  const LateWrites late(Kind::async, 64 * KiB, stream);
  cudaEvent_t written = nullptr;
  MUST(cudaEventCreateWithFlags(&written, cudaEventDisableTiming));
  MUST(cudaEventRecord(written, stream));
  MUST(cudaSetDevice(1));
  const Stream remote;
  MUST(cudaStreamWaitEvent(remote, written, 0));
  late.free_all(Kind::async, remote);
  MUST(cudaSetDevice(0));
  late.check_new_blocks_are_safe(Kind::async);
  MUST(cudaStreamSynchronize(remote));
  MUST(cudaEventDestroy(written));
}

GPU_CASE("resetting one GPU spares the other", "[devices]") {
  if (!needs_peer_gpus() || !in_own_process()) return;
  const Blocks kept(Kind::plain, 2, KiB);
  kept.mark();
  MUST(cudaSetDevice(1));
  void* lost = allocate(Kind::plain, KiB);
  MUST(cudaDeviceReset());
  REFUSED(cudaFree(lost), cudaErrorInvalidValue);
  check_new_blocks_work(Kind::plain, KiB);
  MUST(cudaSetDevice(0));
  kept.check_marks();
}

}  // namespace conformance
