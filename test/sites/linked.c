/* Linked with -lcudapool and not preloaded. It is the example of docs/reference/c-api.md. */
#include <cuda_runtime_api.h>
#include <cudapool.h>
#include <stdio.h>

int main(void) {
  cudapool_status status = cudapool_reserve(256 << 20);
  if (status != CUDAPOOL_OK) fprintf(stderr, "no reserve: %s\n", cudapool_status_text(status));

  for (int frame = 0; frame < 100; ++frame) {
    void* buffer = NULL;
    if (cudaMalloc(&buffer, (size_t)(frame + 1) << 20) != cudaSuccess) return 1;
    cudaFree(buffer);
  }

  cudapool_stats stats;
  cudapool_get_stats(0, CUDAPOOL_DEVICE, &stats, sizeof stats);
  printf("%d allocations, %d from the driver\n", (int)stats.allocations,
         (int)stats.driver_allocations);
  return 0;
}
