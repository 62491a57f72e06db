// Async calls take part in the ordering between the legacy stream and the blocking streams.
#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/contexts.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

constexpr std::size_t block_size = 96 * KiB;

// A pool then has all that it needs to serve the stream's next calls by itself.
void warm_up_on(cudaStream_t stream) {
  for (int round = 0; round < 3; ++round) {
    MUST(cudaFreeAsync(allocate_on(stream, block_size), stream));
  }
  MUST(cudaDeviceSynchronize());
}

// Work that takes no time, and a wait for it.
void pass_through(cudaStream_t stream, void* block) {
  MUST(cudaMemsetAsync(block, 2, block_size, stream));
  MUST(cudaStreamSynchronize(stream));
}

// `writer` has yet to write a block that is freed on the legacy stream. `on_next` writes
// the next block on another stream, and waits for that.
template <class OnNext>
void check_barrier(cudaStream_t writer, const OnNext& on_next) {
  warm_up_on(cudaStreamLegacy);
  void* late = allocate_on(cudaStreamLegacy, block_size);
  const Hold hold(writer, Hold::brief);
  MUST(cudaMemsetAsync(late, 1, block_size, writer));
  MUST(cudaFreeAsync(late, cudaStreamLegacy));
  void* fresh = allocate_on(cudaStreamLegacy, block_size);
  on_next(fresh);
  CHECK(hold.over());
  MUST(cudaDeviceSynchronize());
  CHECK(contents(fresh, block_size) == 2);
  SUCCEEDS(cudaFreeAsync(fresh, cudaStreamLegacy));
}

void check_follows_legacy(cudaStream_t stream, bool by_free) {
  CAPTURE(by_free);
  warm_up_on(stream);
  void* block = allocate_on(stream, block_size);
  MUST(cudaStreamSynchronize(stream));
  const Hold hold(cudaStreamLegacy, Hold::brief);
  void* other = by_free ? nullptr : allocate_on(stream, block_size);
  if (by_free) MUST(cudaFreeAsync(block, stream));
  MUST(cudaStreamSynchronize(stream));
  CHECK(hold.over());
  for (void* live : {block, other}) {
    if (!by_free) SUCCEEDS(cudaFreeAsync(live, stream));
  }
}

void check_both_rules() {
  const Stream first(cudaStreamDefault);
  const Stream second(cudaStreamDefault);
  check_barrier(first, [&](void* fresh) { pass_through(second, fresh); });
  for (const bool by_free : {true, false}) check_follows_legacy(first, by_free);
}

}  // namespace

GPU_CASE("a free on the legacy stream is a barrier between blocking streams", "[streams]") {
  const Stream first(cudaStreamDefault);
  const Stream second(cudaStreamDefault);
  check_barrier(first, [&](void* fresh) { pass_through(second, fresh); });
  check_barrier(cudaStreamPerThread, [&](void* fresh) { pass_through(second, fresh); });
  check_barrier(first, [&](void* fresh) { pass_through(cudaStreamPerThread, fresh); });
}

TEST_CASE("it is one between per-thread streams in a program that makes no stream", "[process]") {
  if (!in_own_process()) return;
  const Gpu gpu;
  check_barrier(cudaStreamPerThread, [](void* fresh) {
    on_another_thread([&] { pass_through(cudaStreamPerThread, fresh); });
  });
}

GPU_CASE("an async call on a blocking stream follows the legacy stream's work", "[streams]") {
  const Stream made(cudaStreamDefault);
  for (cudaStream_t stream : {cudaStream_t{made}, cudaStreamPerThread}) {
    for (const bool by_free : {true, false}) check_follows_legacy(stream, by_free);
  }
}

GPU_CASE("a block that the legacy stream still writes is safe to free on a blocking one",
         "[streams]") {
  const Stream blocking(cudaStreamDefault);
  const Stream other;
  warm_up_on(blocking);
  const LateWrites late(Kind::async, block_size, cudaStreamLegacy);
  late.free_all(Kind::async, blocking);
  check_safe_on(other, block_size);
}

GPU_CASE("a barrier reaches the frees that follow it on another blocking stream", "[streams]") {
  const Stream writer(cudaStreamDefault);
  const Stream freer(cudaStreamDefault);
  const Stream other;
  warm_up_on(freer);
  void* unrelated = allocate_on(cudaStreamLegacy, KiB);
  const LateWrites late(Kind::async, block_size, writer);
  MUST(cudaFreeAsync(unrelated, cudaStreamLegacy));
  late.free_all(Kind::async, freer);
  check_safe_on(other, block_size);
}

GPU_CASE("async calls order nothing that the driver's would not", "[streams]") {
  const Stream held(cudaStreamDefault);
  const Stream blocking(cudaStreamDefault);
  const Stream non_blocking;
  const Blocks target(Kind::plain, 1, block_size);
  for (cudaStream_t stream : {cudaStreamLegacy, cudaStream_t{blocking}}) warm_up_on(stream);
  void* block = allocate_on(cudaStreamLegacy, block_size);
  MUST(cudaDeviceSynchronize());
  {
    const Hold hold(held, Hold::lasting);
    MUST(cudaFreeAsync(allocate_on(blocking, block_size), blocking));
    pass_through(blocking, target[0]);
    MUST(cudaFreeAsync(block, cudaStreamLegacy));
    pass_through(non_blocking, target[0]);
    CHECK_FALSE(hold.over());
  }
  MUST(cudaDeviceSynchronize());
  MUST(cudaFreeAsync(allocate_on(blocking, block_size), blocking));
  const Hold later(cudaStreamLegacy, Hold::lasting);
  MUST(cudaStreamSynchronize(blocking));
  CHECK_FALSE(later.over());
}

GPU_CASE("each context's legacy stream orders its own blocking streams", "[contexts]") {
  const OwnContext own;
  check_both_rules();
  const Current current(own);
  check_both_rules();
}

}  // namespace conformance
