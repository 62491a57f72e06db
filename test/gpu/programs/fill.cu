// How full random churn gets what is left of a card before it first fails. Prints that share for
// each mix that is named.
//   usage: fill [ROOM_MIB SMALLEST_KIB LARGEST_KIB STREAMS]...      0 streams: plain calls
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

double churn(size_t room, size_t smallest, size_t largest, int stream_count, unsigned seed) {
  std::vector<cudaStream_t> streams(stream_count);
  for (cudaStream_t& stream : streams)
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  size_t free = 0;
  size_t total = 0;
  void* ballast = nullptr;
  MUST(cudaMemGetInfo(&free, &total));
  MUST(cudaMalloc(&ballast, free - room));

  std::mt19937_64 random{seed};
  std::uniform_int_distribution<size_t> sizes{smallest, largest};
  std::vector<std::pair<Block, cudaStream_t>> live;
  size_t live_bytes = 0;
  const auto release = [&](size_t index) {
    const auto [block, stream] = live[index];
    MUST(streams.empty() ? cudaFree(block.start) : cudaFreeAsync(block.start, stream));
    live_bytes -= block.bytes;
    live[index] = live.back();
    live.pop_back();
  };
  // Seven blocks go for every eight that come.
  for (;;) {
    Block block{nullptr, sizes(random)};
    cudaStream_t stream = streams.empty() ? nullptr : streams[random() % streams.size()];
    const cudaError_t result = streams.empty() ? cudaMalloc(&block.start, block.bytes)
                                               : cudaMallocAsync(&block.start, block.bytes, stream);
    if (result == cudaErrorMemoryAllocation) break;
    MUST(result);
    touch<<<1, 1, 0, stream>>>(static_cast<char*>(block.start) + block.bytes - 1);
    live.emplace_back(block, stream);
    live_bytes += block.bytes;
    if (random() % 8 != 0) release(random() % live.size());
  }
  const double share = static_cast<double>(live_bytes) / static_cast<double>(room);

  cudaGetLastError();
  while (!live.empty()) release(live.size() - 1);
  MUST(cudaDeviceSynchronize());
  MUST(cudaFree(ballast));
  for (cudaStream_t stream : streams) MUST(cudaStreamDestroy(stream));
  return share;
}

}  // namespace

int main(int count, char** words) {
  constexpr unsigned seeds = 3;
  char* first = nullptr;
  MUST(cudaMalloc(&first, 1));
  touch<<<1, 1>>>(first);
  for (int at = 1; at + 4 <= count; at += 4) {
    double sum = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
      sum += churn(std::stoul(words[at]) << 20, std::stoul(words[at + 1]) << 10,
                   std::stoul(words[at + 2]) << 10, std::stoi(words[at + 3]), seed);
    }
    std::printf("RESULT %.4f\n", sum / seeds);
  }
}
