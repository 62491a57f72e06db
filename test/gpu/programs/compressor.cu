// A compressor that forgets its scratch buffers for each chunk of input.
//   usage: compressor leaking|mended|keeping CHUNKS
// It has no kernels, so it also builds as C++ for the simulated GPU.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace codec {

constexpr std::size_t mib = 1 << 20;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "compressor: %s\n", cudaGetErrorString(error));
  std::abort();
}

struct Scratch {
  char* window;
  char* matches;
  char* literals;
  char* codes;
  char* histogram;
};

Scratch make_scratch() {
  Scratch scratch{};
  check(cudaMalloc(&scratch.window, 64 * mib));
  check(cudaMalloc(&scratch.matches, 32 * mib));
  check(cudaMalloc(&scratch.literals, 16 * mib));
  check(cudaMalloc(&scratch.codes, 8 * mib));
  check(cudaMalloc(&scratch.histogram, 4 * mib));
  return scratch;
}

void compress_chunk(bool mended) {
  const Scratch scratch = make_scratch();
  check(cudaMemset(scratch.histogram, 0, 1024));
  if (!mended) return;
  for (char* buffer :
       {scratch.window, scratch.matches, scratch.literals, scratch.codes, scratch.histogram}) {
    check(cudaFree(buffer));
  }
}

}  // namespace codec

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: compressor leaking|mended|keeping CHUNKS\n", stderr);
    return 2;
  }
  const std::string mode = arguments[1];
  void* dictionary = nullptr;
  if (mode == "keeping") codec::check(cudaMalloc(&dictionary, 1800 * codec::mib));
  for (int chunk = std::stoi(arguments[2]); chunk > 0; --chunk) {
    codec::compress_chunk(mode != "leaking");
  }
}
