// One of two processes on a card. For each line on stdin, "PERCENT PIECES", it takes that much of
// the card and frees it. It prints how long the taking took, or -1 if it failed. With 0 pieces it
// keeps all but PERCENT MiB.
#include <chrono>
#include <vector>

#include "must.hpp"

int main() {
  size_t free = 0;
  size_t total = 0;
  MUST(cudaMemGetInfo(&free, &total));
  std::printf("RESULT 0\n");
  std::fflush(stdout);
  for (size_t amount = 0, pieces = 0; std::scanf("%zu %zu", &amount, &pieces) == 2;) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<void*> blocks(pieces);
    bool has_all = true;
    for (void*& block : blocks)
      has_all = cudaMalloc(&block, total / 100 * amount / pieces) == cudaSuccess && has_all;
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    for (void* block : blocks) MUST(cudaFree(block));
    if (void* kept = nullptr; pieces == 0) {
      MUST(cudaMemGetInfo(&free, &total));
      MUST(cudaMalloc(&kept, free - (amount << 20)));
    }
    std::printf("RESULT %.3f\n", has_all ? took.count() : -1);
    std::fflush(stdout);
  }
}
