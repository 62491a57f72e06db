// Careless programs count on new memory being zero. The driver clears only pages that it takes
// afresh, so each case has a process of its own, in which no other small block is live.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/kernels.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

constexpr int rounds = 4;

// Reads an int as a kernel without a guard would, even past the end of a block.
class Peeker {
 public:
  Peeker() { MUST(cudaHostAlloc(&seen_, 4 * MiB, cudaHostAllocMapped)); }
  ~Peeker() { cudaFreeHost(seen_); }
  Peeker(const Peeker&) = delete;
  Peeker& operator=(const Peeker&) = delete;

  int at(void* place, cudaStream_t stream = nullptr) {
    std::array<void*, 2> arguments{&seen_, &place};
    MUST(launch(kernel_, stream, arguments.data()));
    MUST(cudaStreamSynchronize(stream));
    return *static_cast<int*>(seen_);
  }

 private:
  CUfunction kernel_ = load_kernel("peek");
  void* seen_ = nullptr;
};

// A kernel that fills every multiprocessor until the end of the scope.
class Resident {
 public:
  Resident() {
    constexpr int threads = 512;
    int processors = 0;
    int threads_on_each = 0;
    MUST(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    MUST(cuDeviceGetAttribute(&threads_on_each, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                              0));
    MUST(cudaHostAlloc(&word_, 4 * MiB, cudaHostAllocMapped));
    std::array<void*, 1> arguments{&word_};
    MUST(cuLaunchKernel(load_kernel("occupy"), processors * (threads_on_each / threads), 1, 1,
                        threads, 1, 1, 0, stream_, arguments.data(), nullptr));
  }
  ~Resident() {
    std::atomic_ref{*static_cast<int*>(word_)}.store(1);
    cudaFreeHost(word_);
  }
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;

 private:
  Stream stream_;
  void* word_ = nullptr;
};

void spoil_and_free(Kind kind, void* block, std::size_t size) {
  fill(block, 0xff, size);
  MUST(release(kind, block));
  if (kind == Kind::async) MUST(cudaStreamSynchronize(nullptr));
}

// Leaves a caching allocator with used memory. The free meets a busy GPU, so none is cleared yet.
void leave_used_memory(std::size_t size) {
  void* block = allocate(Kind::plain, size);
  fill(block, 0xff, size);
  const Stream stream;
  const Hold hold(stream, Hold::brief);
  MUST(cudaFree(block));
}

}  // namespace

GPU_CASE("a new block is zero, whatever was freed before it", "[zero]") {
  if (!in_own_process()) return;
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
    for (const std::size_t size :
         {std::size_t{4}, std::size_t{40'000}, MiB + 1, 4 * MiB, 9 * MiB}) {
      for (int round = 0; round < rounds; ++round) {
        CAPTURE(kind, size, round);
        void* block = allocate(kind, size);
        CHECK(contents(block, size) == 0);
        spoil_and_free(kind, block, size);
      }
    }
  }
}

GPU_CASE("new pitched and managed blocks are zero", "[zero]") {
  if (!in_own_process()) return;
  for (const std::size_t rows : {10, 5000}) {
    for (int round = 0; round < rounds; ++round) {
      CAPTURE(rows, round);
      void* block = nullptr;
      std::size_t pitch = 0;
      MUST(cudaMallocPitch(&block, &pitch, 1000, rows));
      CHECK(contents(block, pitch * rows) == 0);
      spoil_and_free(Kind::plain, block, pitch * rows);

      const std::size_t size = pitch * rows;
      MUST(cudaMallocManaged(&block, size));
      auto* bytes = static_cast<unsigned char*>(block);
      CHECK(std::count(bytes, bytes + size, 0) == static_cast<std::ptrdiff_t>(size));
      // The pages end up on the host and on the card in turn.
      std::memset(block, 0xff, size);
      if (round % 2 == 0) fill(block, 0xff, size);
      MUST(cudaFree(block));
    }
  }
}

GPU_CASE("the bytes just past a new block are zero", "[zero]") {
  if (!in_own_process()) return;
  Peeker peeker;
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
    for (const std::size_t ints : {10'001, 750'001}) {
      // The driver maps a large pinned block in pages of 4 KiB, and a kernel faults past those.
      if (kind == Kind::pinned && 4 * ints > MiB) continue;
      CAPTURE(kind, ints);
      spoil_and_free(kind, allocate(kind, 8 * ints), 8 * ints);
      void* block = allocate(kind, 4 * ints);
      for (const std::size_t past : {0, 100, 1022}) {
        CHECK(peeker.at(inside(block, 4 * (ints + past))) == 0);
      }
      spoil_and_free(kind, block, 4 * ints);
    }
  }
}

GPU_CASE("a new block is zero at once for any stream, and keeps what is written", "[zero]") {
  if (!in_own_process()) return;
  Peeker peeker;
  const Stream first;
  const Stream second;
  constexpr std::size_t size = 32 * MiB;
  for (const Kind kind : {Kind::plain, Kind::async}) {
    for (int round = 0; round < rounds; ++round) {
      CAPTURE(kind, round);
      if (round % 2 == 0) leave_used_memory(size);
      // An async block is used on another stream, with nothing to order the two.
      void* block = nullptr;
      MUST(try_allocate(kind, &block, size, first));
      MUST(cudaMemsetAsync(inside(block, size - KiB), 7, KiB, second));
      CHECK(peeker.at(inside(block, size - 2 * KiB), second) == 0);
      MUST(cudaDeviceSynchronize());
      CHECK(contents(inside(block, size - KiB), KiB) == 7);
      spoil_and_free(kind, block, size);
    }
  }
}

GPU_CASE("a new block is zero beside a kernel that fills the GPU, and needs no wait", "[zero]") {
  if (!in_own_process()) return;
  const Stream stream;
  for (const std::size_t size : {40 * KiB, 16 * MiB}) {
    CAPTURE(size);
    leave_used_memory(size);
    void* block = nullptr;
    std::vector<unsigned char> copy(size, 1);
    {
      const Resident resident;
      block = allocate(Kind::plain, size);
      MUST(cudaMemcpyAsync(inside(block, size - 1), copy.data(), 1, cudaMemcpyDefault, stream));
      MUST(cudaMemcpyAsync(copy.data(), block, size, cudaMemcpyDefault, stream));
      MUST(cudaStreamSynchronize(stream));
    }
    CHECK(std::count(copy.begin(), copy.end(), 0) == static_cast<std::ptrdiff_t>(size - 1));
    MUST(cudaDeviceSynchronize());
    CHECK(contents(inside(block, size - 1), 1) == 1);
    MUST(cudaFree(block));
  }
}

GPU_CASE("a block that is made during a relaxed capture is zero, and adds no node", "[zero]") {
  if (!in_own_process()) return;
  leave_used_memory(16 * MiB);
  const Stream stream;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  void* block = allocate(Kind::plain, 16 * MiB);
  cudaGraph_t graph = nullptr;
  MUST(cudaStreamEndCapture(stream, &graph));
  std::size_t nodes = 1;
  SUCCEEDS(cuGraphGetNodes(graph, nullptr, &nodes));
  CHECK(nodes == 0);
  CHECK(contents(block, 16 * MiB) == 0);
}

}  // namespace conformance
