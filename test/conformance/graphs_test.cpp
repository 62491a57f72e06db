// Stream capture in every mode, and graphs that own memory.
#include "test/conformance/rig/contexts.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

// A capture that ends with its scope at the latest, so that a failed case leaves none behind.
class Capture {
 public:
  Capture(cudaStream_t stream, cudaStreamCaptureMode mode) : stream_(stream) {
    MUST(cudaStreamBeginCapture(stream, mode));
  }
  ~Capture() {
    if (open_) end();
    if (runnable_ != nullptr) cudaGraphExecDestroy(runnable_);
    if (graph_ != nullptr) cudaGraphDestroy(graph_);
    cudaDeviceGraphMemTrim(0);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  cudaError_t end() {
    open_ = false;
    const cudaError_t result = cudaStreamEndCapture(stream_, &graph_);
    cudaGetLastError();
    return result;
  }

  void run() {
    if (runnable_ == nullptr) MUST(cudaGraphInstantiateWithFlags(&runnable_, graph_, 0));
    MUST(cudaGraphLaunch(runnable_, stream_));
    MUST(cudaStreamSynchronize(stream_));
  }

 private:
  cudaStream_t stream_;
  bool open_ = true;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t runnable_ = nullptr;
};

constexpr auto global_mode = cudaStreamCaptureModeGlobal;
constexpr auto thread_mode = cudaStreamCaptureModeThreadLocal;
constexpr auto relaxed_mode = cudaStreamCaptureModeRelaxed;

}  // namespace

GPU_CASE("allocating in a strict capture fails and spoils it", "[graphs]") {
  const auto mode = GENERATE(as<cudaStreamCaptureMode>{}, global_mode, thread_mode);
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  CAPTURE(mode, kind);
  warm_up(kind, KiB);
  const Stream stream;
  Capture capture(stream, mode);
  void* block = nullptr;
  REFUSED(try_allocate(kind, &block, KiB), cudaErrorStreamCaptureUnsupported);
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
  check_new_blocks_work(kind, KiB);
}

GPU_CASE("freeing in a strict capture fails, spoils it and keeps the block", "[graphs]") {
  const auto mode = GENERATE(as<cudaStreamCaptureMode>{}, global_mode, thread_mode);
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  CAPTURE(mode, kind);
  const Blocks blocks(kind, 2, KiB);
  blocks.mark();
  const Stream stream;
  Capture capture(stream, mode);
  REFUSED(release(kind, blocks[1]), cudaErrorStreamCaptureUnsupported);
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
  check_new_blocks_work(kind, KiB);
  blocks.check_marks();
}

GPU_CASE("a relaxed capture survives allocating and freeing", "[graphs]") {
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  CAPTURE(kind);
  const Stream stream;
  void* older = allocate(kind, 3 * MiB);
  Capture capture(stream, relaxed_mode);
  const Blocks target(kind, 1, KiB);
  MUST(cudaMemsetAsync(target[0], 4, KiB, stream));
  SUCCEEDS(release(kind, older));
  SUCCEEDS(release(kind, allocate(kind, KiB)));
  MUST(capture.end());
  capture.run();
  CHECK(contents(target[0], KiB) == 4);
}

// Almost any question about the legacy stream would spoil such a capture.
GPU_CASE("a relaxed capture of a blocking stream survives allocating and freeing", "[graphs]") {
  const OwnContext unused_so_far;
  for (CUcontext context : {current_context(), static_cast<CUcontext>(unused_so_far)}) {
    CAPTURE(context == unused_so_far);
    const Current current(context);
    const Stream blocking(cudaStreamDefault);
    const Stream other;
    const auto use_memory = [&] {
      const Current on_this_thread(context);
      for (const Kind kind : {Kind::plain, Kind::pinned, Kind::async}) {
        CAPTURE(kind);
        void* block = nullptr;
        MUST(try_allocate(kind, &block, KiB, other));
        SUCCEEDS(release(kind, block, other));
      }
      CHECK(free_memory() > 0);
    };
    for (int round = 0; round < 2; ++round) {
      CAPTURE(round);
      std::vector<std::pair<Kind, void*>> older;
      if (round == 1) {
        for (const Kind kind : {Kind::plain, Kind::async})
          older.emplace_back(Kind::plain, allocate(kind, KiB));
        older.emplace_back(Kind::pinned, allocate(Kind::pinned, KiB));
      }
      Capture capture(blocking, relaxed_mode);
      use_memory();
      on_another_thread(use_memory);
      for (const auto& [freed_as, block] : older) SUCCEEDS(release(freed_as, block));
      SUCCEEDS(capture.end());
    }
  }
}

GPU_CASE("a global capture forbids allocating on other threads too", "[graphs]") {
  warm_up(Kind::plain, KiB);
  const Stream stream;
  Capture capture(stream, global_mode);
  on_another_thread([] {
    void* block = nullptr;
    REFUSED(cudaMalloc(&block, KiB), cudaErrorStreamCaptureUnsupported);
  });
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
}

GPU_CASE("a thread that relaxes its own mode may allocate during a global capture", "[graphs]") {
  const Stream stream;
  Capture capture(stream, global_mode);
  auto mode = relaxed_mode;
  MUST(cudaThreadExchangeStreamCaptureMode(&mode));
  void* block = nullptr;
  SUCCEEDS(cudaMalloc(&block, MiB));
  SUCCEEDS(cudaFree(block));
  MUST(cudaThreadExchangeStreamCaptureMode(&mode));
  SUCCEEDS(capture.end());
}

GPU_CASE("a free during another thread's capture waits and spoils nothing", "[graphs]") {
  const auto mode = GENERATE(as<cudaStreamCaptureMode>{}, thread_mode, relaxed_mode);
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  CAPTURE(mode, kind);
  const Stream captured;
  const Stream busy;
  void* block = allocate(kind, 64 * KiB);
  Capture capture(captured, mode);
  on_another_thread([&] {
    SUCCEEDS(release(kind, allocate(kind, KiB)));
    const Hold hold(busy, Hold::brief);
    MUST(cudaMemsetAsync(block, 1, 64 * KiB, busy));
    SUCCEEDS(release(kind, block));
    CHECK(hold.over());
  });
  SUCCEEDS(capture.end());
}

GPU_CASE("waiting for the device on another thread spoils a capture", "[graphs]") {
  const Stream stream;
  Capture capture(stream, thread_mode);
  on_another_thread([] { REFUSED(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported); });
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
}

GPU_CASE("captures survive a thread that allocates and frees all the while", "[graphs]") {
  const Stream stream;
  const Stream other;
  const Blocks target(Kind::plain, 1, KiB);
  auto churn = std::async(std::launch::async, [&] {
    int failures = 0;
    for (std::size_t round = 0; round < 400; ++round) {
      const Kind kind = round % 2 == 0 ? Kind::plain : Kind::async;
      void* block = nullptr;
      if (try_allocate(kind, &block, (1 + round % 7) * KiB, other) != cudaSuccess) ++failures;
      if (release(kind, block, other) != cudaSuccess) ++failures;
    }
    return failures;
  });
  int spoiled = 0;
  do {
    Capture capture(stream, thread_mode);
    cudaMemsetAsync(target[0], 1, KiB, stream);
    if (capture.end() != cudaSuccess) ++spoiled;
  } while (churn.wait_for(std::chrono::microseconds(20)) != std::future_status::ready);
  CHECK(churn.get() == 0);
  CHECK(spoiled == 0);
}

GPU_CASE("frees from before a capture stay ordered and stay out of it", "[graphs]") {
  constexpr std::size_t size = 64 * KiB;
  const Stream stream;
  const Stream other;
  const LateWrites late(Kind::async, size, stream);
  late.free_all(Kind::async, stream);
  Capture capture(stream, relaxed_mode);
  void* fresh = allocate_on(other, size);
  MUST(cudaMemsetAsync(fresh, 2, size, other));
  MUST(cudaStreamSynchronize(other));
  SUCCEEDS(capture.end());
  MUST(cudaDeviceSynchronize());
  CHECK(contents(fresh, size) == 2);
  SUCCEEDS(cudaFreeAsync(fresh, other));
}

GPU_CASE("async calls on another stream are forbidden by a strict capture", "[graphs]") {
  const Stream stream;
  const Stream other;
  warm_up(Kind::async, KiB);
  Capture capture(stream, global_mode);
  void* block = nullptr;
  REFUSED(cudaMallocAsync(&block, KiB, other), cudaErrorStreamCaptureUnsupported);
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
}

GPU_CASE("a graph's scratch memory is its own at every launch", "[graphs]") {
  const auto mode = GENERATE(as<cudaStreamCaptureMode>{}, global_mode, thread_mode, relaxed_mode);
  const unsigned flags = GENERATE(cudaStreamDefault, cudaStreamNonBlocking);
  CAPTURE(mode, flags);
  const Stream stream(flags);
  const Blocks result(Kind::plain, 1, MiB);
  MUST(cudaFreeAsync(allocate_on(stream, MiB), stream));
  Capture capture(stream, mode);
  void* scratch = allocate_on(stream, MiB);
  CHECK(free_memory() > 0);
  MUST(cudaMemsetAsync(scratch, 250, MiB, stream));
  MUST(cudaMemcpyAsync(result[0], scratch, MiB, cudaMemcpyDeviceToDevice, stream));
  MUST(cudaFreeAsync(scratch, stream));
  MUST(capture.end());
  for (int launch = 0; launch < 2; ++launch) {
    const Blocks bystanders(Kind::async, 3, MiB);
    bystanders.mark();
    fill(result[0], 0, MiB);
    capture.run();
    CHECK(contents(result[0], MiB) == 250);
    bystanders.check_marks();
  }
}

GPU_CASE("memory that a graph leaves allocated is freed by the program", "[graphs]") {
  const Kind freed = GENERATE(Kind::plain, Kind::async);
  CAPTURE(freed);
  const Stream stream;
  Capture capture(stream, global_mode);
  void* output = allocate_on(stream, MiB);
  MUST(cudaMemsetAsync(output, 6, MiB, stream));
  MUST(capture.end());
  for (int launch = 0; launch < 2; ++launch) {
    capture.run();
    CHECK(contents(output, MiB) == 6);
    SUCCEEDS(release(freed, output, stream));
  }
  MUST(cudaStreamSynchronize(stream));
}

GPU_CASE("a capture can't free a block that no graph made", "[graphs]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async);
  CAPTURE(kind);
  const Stream stream;
  const Blocks blocks(kind, 2, KiB);
  blocks.mark();
  Capture capture(stream, global_mode);
  REFUSED(cudaFreeAsync(blocks[1], stream), cudaErrorInvalidValue);
  SUCCEEDS(capture.end());
  check_new_blocks_work(kind, KiB);
  blocks.check_marks();
}

}  // namespace conformance
