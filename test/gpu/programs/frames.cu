// Threads that take every kind of buffer anew for each frame, and print a checksum of their work.
#include <future>
#include <vector>

#include "must.hpp"

namespace {

constexpr int frames = 60;

__global__ void draw(unsigned* image, size_t pitch, unsigned seed) {
  image[blockIdx.x * (pitch / 4) + threadIdx.x] =
      (blockIdx.x * 977 + threadIdx.x + seed) * 2654435761U;
}

__global__ void stir(const unsigned* in, unsigned* out) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned value = in[index];
  for (int round = 0; round < 2000; ++round) value = (value ^ value >> 13) * 0x5bd1e995U + 1;
  out[index] = value;
}

unsigned process(unsigned frame) {
  const unsigned width = 300 + frame % 7 * 100;
  const unsigned height = 200 + frame % 5 * 60;
  const size_t row = width * sizeof(unsigned);
  unsigned *image, *packed, *scratch, *result;
  size_t pitch;
  MUST(cudaMallocPitch(&image, &pitch, row, height));
  MUST(cudaMalloc(&packed, row * height));
  MUST(cudaMallocHost(&result, row * height));
  MUST(cudaMallocAsync(&scratch, row * height, nullptr));
  draw<<<height, width>>>(image, pitch, frame);
  MUST(cudaMemcpy2DAsync(scratch, row, image, pitch, row, height, cudaMemcpyDeviceToDevice));
  stir<<<height, width>>>(scratch, packed);
  MUST(cudaFreeAsync(scratch, nullptr));
  MUST(cudaMemcpyAsync(result, packed, row * height, cudaMemcpyDeviceToHost));
  // The only wait for the copy.
  MUST(cudaFree(packed));
  unsigned sum = 0;
  for (size_t i = 0; i < size_t{width} * height; ++i) sum = sum * 31 + result[i];
  MUST(cudaFree(image));
  MUST(cudaFreeHost(result));
  MUST(cudaGetLastError());
  return sum;
}

}  // namespace

int main() {
  std::vector<std::future<unsigned>> threads;
  for (unsigned thread = 0; thread < 3; ++thread) {
    threads.push_back(std::async(std::launch::async, [thread] {
      unsigned sum = 0;
      for (unsigned frame = 0; frame < frames; ++frame)
        sum = sum * 31 + process(thread * frames + frame);
      return sum;
    }));
  }
  unsigned sum = 0;
  for (auto& thread : threads) sum = sum * 31 + thread.get();
  std::printf("RESULT %u\n", sum);
}
