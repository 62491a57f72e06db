// The program behind each release's sample report and trace: see record.py.
// It leaks until the card is full. With an argument it then prints a line, and waits for stdin.
#include <cuda_runtime_api.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr std::size_t mebibyte = 1U << 20U;

void must(cudaError_t status) {
  if (status != cudaSuccess) std::abort();
}

void stage_frames(cudaStream_t stream, std::size_t bytes) {
  void* host = nullptr;
  void* scratch = nullptr;
  must(cudaMallocHost(&host, bytes));
  must(cudaMallocAsync(&scratch, bytes, stream));
  must(cudaMemcpyAsync(scratch, host, bytes, cudaMemcpyHostToDevice, stream));
  must(cudaFreeAsync(scratch, stream));
  must(cudaStreamSynchronize(stream));
  must(cudaFreeHost(host));
}

void filter_frame(std::size_t bytes) {
  void* frame = nullptr;
  must(cudaMalloc(&frame, bytes));
  must(cudaFree(frame));
}

void leak_tables(cudaStream_t stream) {
  void* table = nullptr;
  must(cudaMallocManaged(&table, 3 * mebibyte));
  must(cudaMallocHost(&table, 5000));
  must(cudaMallocAsync(&table, 70000, stream));
}

bool leak_plan() {
  void* plan = nullptr;
  return cudaMalloc(&plan, 6 * mebibyte) == cudaSuccess;
}

void free_twice() {
  void* block = nullptr;
  must(cudaMalloc(&block, 1000));
  must(cudaFree(block));
  if (cudaFree(block) == cudaSuccess) std::abort();
}

}  // namespace

int main(int count, char** /*arguments*/) {
  std::array<cudaStream_t, 3> streams{};
  for (cudaStream_t& stream : streams) must(cudaStreamCreate(&stream));
  leak_tables(streams[0]);
  free_twice();
  for (std::size_t round = 0; leak_plan(); ++round) {
    stage_frames(streams.at(round % streams.size()), (round % 5 + 1) * 100000);
    filter_frame((round % 3 + 1) * 300000);
  }
  if (count > 1 && std::puts("full") >= 0 && std::fflush(stdout) == 0) std::getchar();
}
