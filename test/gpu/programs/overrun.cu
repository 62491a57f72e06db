// Writes one byte past a block, into what a pool would hold as valid memory.
#include "must.hpp"

__global__ void write_at(char* block, size_t offset) { block[offset] = 1; }

int main() {
  constexpr size_t size = 1000;
  char* block;
  MUST(cudaMalloc(&block, size));
  write_at<<<1, 1>>>(block, size);
  cudaDeviceSynchronize();
}
