// The nanoseconds that the host spends in a copy, through the driver's own function and through a
// preloaded library. Processes differ by more, so the two take turns in one.
//   usage: copy_cost PAIRS, to go round that many pairs of blocks
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "must.hpp"

int main(int /*count*/, char** words) {
  using Copy = decltype(&cuMemcpyDtoDAsync);
  constexpr const char* name = "cuMemcpyDtoDAsync_v2";
  const size_t pairs = std::stoul(words[1]);
  constexpr size_t bytes = 4096;
  constexpr size_t batch = 50;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  // Only before CUDA starts does this find the driver's own.
  auto* own_dlsym = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  const std::array copies{reinterpret_cast<Copy>(own_dlsym(driver, name)),
                          reinterpret_cast<Copy>(dlsym(driver, name))};
  MUST(copies[0] == copies[1]);
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  MUST(cuInit(0));
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  std::vector<CUdeviceptr> blocks(std::max<size_t>(2 * pairs, 1000));
  for (CUdeviceptr& block : blocks) MUST(cuMemAlloc(&block, bytes));

  std::array<std::vector<double>, 2> times;
  size_t next = 0;
  for (int turn = 0; turn < 8000; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (size_t count = 0; count < batch; ++count, next = (next + 37) % pairs) {
      MUST(copies[turn % 2](blocks[next], blocks[pairs + next], bytes, stream));
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    times[turn % 2].push_back(time.count() / batch);
    MUST(cuStreamSynchronize(stream));
  }
  for (auto& each : times) std::sort(each.begin(), each.end());
  std::printf("RESULT [%.0f, %.0f]\n", times[0][times[0].size() / 2],
              times[1][times[1].size() / 2]);
}
