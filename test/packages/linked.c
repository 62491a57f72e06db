// Built against the installed files alone, and run on the simulated GPU.
#include <cudapool.h>

int main(void) {
  const size_t reserve = (size_t)8 << 20;
  cudapool_stats stats;
  if (cudapool_reserve(reserve) != CUDAPOOL_OK) return 1;
  if (cudapool_get_stats(0, CUDAPOOL_DEVICE, &stats, sizeof stats) != CUDAPOOL_OK) return 2;
  return stats.reserved_bytes == reserve ? 0 : 3;
}
