// An ordinary CUDA program that allocates at random, from one seed.
//   usage: job SEED STEPS WORD...
// plain, async and pinned choose the kinds of memory. corners adds queries, trims, captures, resets
// and managed memory; naps adds pauses; threads runs four at once; weights first keeps 64 MiB; and
// kill ends with SIGKILL. It prints how many allocations ran out of memory.
// churn, for timing, only replaces async blocks as fast as it can.
#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "../gpu/programs/must.hpp"

namespace {

using Words = std::set<std::string>;

std::atomic<int> failures{0};

class Job {
 public:
  Job(unsigned seed, const Words& words) : random_{seed}, words_{words} {
    for (const char* kind : {"plain", "async", "pinned"}) {
      if (has(kind)) kinds_.emplace_back(kind);
    }
    open_streams();
  }

  void run(long steps) {
    constexpr std::size_t most_blocks = 60;
    for (long step = 0; step < steps; ++step) {
      below(most_blocks) >= blocks_.size() ? allocate() : release();
      if (has("async") && below(20) == 0) use_streams();
      if (has("corners") && below(40) == 0) turn_a_corner();
      if (has("corners") && step == steps / 2) reset();
      if (has("naps") && step % (steps / 3) == steps / 6) {
        std::this_thread::sleep_for(std::chrono::milliseconds{200});
      }
    }
    while (!blocks_.empty()) release();
  }

 private:
  struct Block {
    void* address = nullptr;
    std::string kind;
    cudaStream_t stream = nullptr;
  };

  [[nodiscard]] bool has(const char* word) const { return words_.count(word) != 0; }
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void open_streams() {
    streams_ = {cudaStreamLegacy, cudaStreamPerThread};
    for (int count = 0; count < 3; ++count) {
      MUST(cudaStreamCreateWithFlags(&streams_.emplace_back(), cudaStreamNonBlocking));
    }
  }

  void allocate() {
    Block block{nullptr, kinds_[below(kinds_.size())], streams_[below(streams_.size())]};
    const std::size_t bytes =
        1 + below(std::size_t{1} << (12 + below(block.kind == "pinned" ? 11 : 15)));
    cudaError_t result = cudaSuccess;
    if (block.kind == "plain") result = cudaMalloc(&block.address, bytes);
    if (block.kind == "async") result = cudaMallocAsync(&block.address, bytes, block.stream);
    if (block.kind == "pinned") result = cudaMallocHost(&block.address, bytes);
    if (result == cudaErrorMemoryAllocation) {
      ++failures;
      cudaGetLastError();
      return;
    }
    MUST(result);
    if (block.kind == "async") MUST(cudaMemsetAsync(block.address, 1, 1, block.stream));
    blocks_.push_back(block);
  }

  void release() {
    std::swap(blocks_[below(blocks_.size())], blocks_.back());
    const Block& block = blocks_.back();
    if (block.kind == "plain") MUST(cudaFree(block.address));
    if (block.kind == "async") MUST(cudaFreeAsync(block.address, block.stream));
    if (block.kind == "pinned") MUST(cudaFreeHost(block.address));
    blocks_.pop_back();
  }

  // The pool sees some of these waits, and must find out about the others.
  void use_streams() {
    cudaStream_t stream = streams_[below(streams_.size())];
    if (below(3) == 0) {
      MUST(cudaStreamSynchronize(stream));
      return;
    }
    cudaEvent_t event = nullptr;
    MUST(cudaEventCreate(&event));
    MUST(cudaEventRecord(event, stream));
    MUST(cudaEventSynchronize(event));
    MUST(cudaEventDestroy(event));
  }

  void turn_a_corner() {
    std::size_t free = 0;
    std::size_t total = 0;
    cudaMemPool_t pool = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStream_t stream = nullptr;
    void* block = nullptr;
    switch (below(6)) {
      case 0:
        MUST(cudaMemGetInfo(&free, &total));
        break;
      case 1:
        MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
        MUST(cudaMemPoolTrimTo(pool, 0));
        break;
      case 2:
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
        allocate();
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphDestroy(graph));
        MUST(cudaStreamDestroy(stream));
        break;
      case 3:
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        if (cudaMallocAsync(&block, 3 << 20, stream) == cudaSuccess) {
          MUST(cudaFreeAsync(block, stream));
        }
        MUST(cudaStreamDestroy(stream));
        break;
      case 4:
        if (cudaMallocManaged(&block, 1 << 20) == cudaSuccess) MUST(cudaFree(block));
        break;
      default:
        MUST(cudaDeviceSynchronize());
    }
  }

  // Async memory would outlive the reset, and its streams would not.
  void reset() {
    for (const Block& block : blocks_) {
      if (block.kind == "async") MUST(cudaFreeAsync(block.address, block.stream));
    }
    blocks_.clear();
    MUST(cudaDeviceSynchronize());
    MUST(cudaDeviceReset());
    open_streams();
  }

  std::mt19937 random_;
  const Words& words_;
  std::vector<std::string> kinds_;
  std::vector<cudaStream_t> streams_;
  std::vector<Block> blocks_;
};

void churn(unsigned seed, long steps) {
  std::minstd_rand random{seed};
  std::vector<void*> blocks(1000);
  for (long step = 0; step < steps; ++step) {
    void*& block = blocks[random() % blocks.size()];
    if (block != nullptr) MUST(cudaFreeAsync(block, nullptr));
    MUST(cudaMallocAsync(&block, 1 + random() % (1 << 20), nullptr));
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 4) return 2;
  const auto seed = static_cast<unsigned>(std::strtoul(arguments[1], nullptr, 10));
  const long steps = std::strtol(arguments[2], nullptr, 10);
  const Words words(arguments + 3, arguments + count);
  if (words.count("churn") != 0) {
    churn(seed, steps);
    return 0;
  }
  void* weights = nullptr;
  if (words.count("weights") != 0) MUST(cudaMalloc(&weights, 64 << 20));

  std::vector<std::thread> others;
  for (unsigned other = 1; words.count("threads") != 0 && other < 4; ++other) {
    others.emplace_back([&, other] { Job{seed + other, words}.run(steps); });
  }
  Job{seed, words}.run(steps);
  for (std::thread& other : others) other.join();
  std::printf("%d\n", failures.load());
  if (words.count("kill") == 0 || std::fflush(stdout) != 0) return 0;
  // A trace may lack the last milliseconds of a hot loop, until the next call.
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  std::size_t free = 0;
  std::size_t total = 0;
  MUST(cudaMemGetInfo(&free, &total));
  std::raise(SIGKILL);
}
