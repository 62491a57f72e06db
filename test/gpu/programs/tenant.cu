// Two processes that share a card. Each prints a line when ready, then waits for one on stdin.
//   tenant churn: uses most of the card and frees it, before that wait
//   tenant take:  after it, tries for most of the card, and prints how long that took
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "must.hpp"

namespace {

void churn(size_t card) {
  std::vector<void*> blocks(20);
  for (int round = 0; round < 3; ++round) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      MUST(i % 2 == 0 ? cudaMalloc(&blocks[i], card / 25)
                      : cudaMallocAsync(&blocks[i], card / 25, nullptr));
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      MUST(i % 2 == 0 ? cudaFree(blocks[i]) : cudaFreeAsync(blocks[i], nullptr));
    }
    MUST(cudaDeviceSynchronize());
  }
}

void take(size_t card) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    void* block;
    if (cudaMalloc(&block, card / 100 * 95) == cudaSuccess) {
      std::printf("RESULT %.2f\n", waited.count());
      return;
    }
    MUST(waited.count() > 12 ? cudaErrorMemoryAllocation : cudaSuccess);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bool churns = argc > 1 && std::strcmp(argv[1], "churn") == 0;
  size_t free, card;
  MUST(cudaMemGetInfo(&free, &card));
  if (churns) churn(card);
  std::puts("RESULT \"ready\"");
  std::fflush(stdout);
  std::getchar();
  if (!churns) take(card);
}
