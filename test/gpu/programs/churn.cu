// The time of async churn on one stream, with a given share of what is left of the card live.
// Prints its seconds, or null if the card runs out.
//   usage: churn ROOM_MIB SMALLEST_MIB LARGEST_MIB CALLS PERCENT...
#include <chrono>
#include <random>
#include <string>
#include <vector>

#include "must.hpp"

namespace {

struct Block {
  void* start;
  size_t bytes;
};

__global__ void touch(char* block) { *block = 1; }

// Random blocks go until the next one fits under `most_live`. False if an allocation fails.
bool churn(size_t most_live, size_t smallest, size_t largest, int calls, cudaStream_t stream) {
  std::mt19937_64 random{most_live};
  std::uniform_int_distribution<size_t> sizes{smallest, largest};
  std::vector<Block> live;
  size_t live_bytes = 0;
  const auto release = [&](size_t index) {
    MUST(cudaFreeAsync(live[index].start, stream));
    live_bytes -= live[index].bytes;
    live[index] = live.back();
    live.pop_back();
  };
  while (calls-- > 0) {
    Block block{nullptr, sizes(random)};
    for (; live_bytes + block.bytes > most_live; --calls) release(random() % live.size());
    const cudaError_t result = cudaMallocAsync(&block.start, block.bytes, stream);
    if (result == cudaErrorMemoryAllocation) break;
    MUST(result);
    touch<<<1, 1, 0, stream>>>(static_cast<char*>(block.start) + block.bytes - 1);
    live.push_back(block);
    live_bytes += block.bytes;
  }
  cudaGetLastError();
  while (!live.empty()) release(live.size() - 1);
  MUST(cudaStreamSynchronize(stream));
  return calls < 0;
}

}  // namespace

int main(int count, char** words) {
  const size_t room = std::stoul(words[1]) << 20;
  cudaStream_t stream = nullptr;
  char* ballast = nullptr;
  size_t free = 0;
  size_t total = 0;
  cudaMemPool_t pool = nullptr;
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMalloc(&ballast, 1));
  touch<<<1, 1>>>(ballast);
  MUST(cudaMemGetInfo(&free, &total));
  MUST(cudaMalloc(&ballast, free - room));
  for (int at = 5; at < count; ++at) {
    const auto start = std::chrono::steady_clock::now();
    const bool fits = churn(room / 100 * std::stoul(words[at]), std::stoul(words[2]) << 20,
                            std::stoul(words[3]) << 20, std::stoi(words[4]), stream);
    MUST(cudaMemPoolTrimTo(pool, 0));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    fits ? std::printf("RESULT %.4f\n", time.count()) : std::printf("RESULT null\n");
  }
}
