// Prints the nanoseconds that the host spends on a call: in the driver, in a preloaded library's
// hook, and in checking pooled blocks. Processes differ by more, so all take turns in one.
//   usage: call_cost copy|launch PAIRS, to go round that many pairs of blocks
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "must.hpp"
#include "shim/platform/processor.hpp"

namespace {

using Lookup = decltype(&dlsym);

// It does nothing, so no launch takes the host less time.
constexpr const char* idle_kernel = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry idle(.param .u64 to, .param .u64 from) { ret; }
)";

template <typename Function>
Function* find(Lookup lookup, const char* name) {
  return reinterpret_cast<Function*>(lookup(dlopen("libcuda.so.1", RTLD_NOW), name));
}

struct Calls {
  explicit Calls(Lookup lookup)
      : allocate{find<decltype(cuMemAlloc)>(lookup, "cuMemAlloc_v2")},
        copy{find<decltype(cuMemcpyDtoDAsync)>(lookup, "cuMemcpyDtoDAsync_v2")},
        launch{find<decltype(cuLaunchKernel)>(lookup, "cuLaunchKernel")} {}

  decltype(&cuMemAlloc) allocate;
  decltype(&cuMemcpyDtoDAsync) copy;
  decltype(&cuLaunchKernel) launch;
};

// The driver's own, which can be had only before the library has seen CUDA; then the library's.
const std::array forms{
    Calls{reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", CUDAPOOL_OLDEST_GLIBC))},
    Calls{&dlsym}};

}  // namespace

int main(int /*count*/, char** words) {
  const bool launches = std::string{words[1]} == "launch";
  const size_t pairs = std::stoul(words[2]);
  constexpr size_t bytes = 4096;
  constexpr size_t batch = 50;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  MUST(forms[0].copy == forms[1].copy || forms[0].launch == forms[1].launch);
  MUST(cuInit(0));
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  MUST(cuModuleLoadData(&module, idle_kernel));
  MUST(cuModuleGetFunction(&kernel, module, "idle"));
  const auto call = [&](const Calls& form, CUdeviceptr to, CUdeviceptr from) {
    std::array<void*, 2> arguments{&to, &from};
    return launches ? form.launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr)
                    : form.copy(to, from, bytes, stream);
  };
  std::array<std::vector<CUdeviceptr>, 2> blocks;  // the driver's, then the pool's
  for (const int form : {0, 1}) {
    blocks[form].resize(std::max<size_t>(2 * pairs, 1000));
    for (CUdeviceptr& block : blocks[form]) MUST(forms[form].allocate(&block, bytes));
  }

  std::array<std::vector<double>, 4> times;  // each form of the call, on each kind of block
  size_t next = 0;
  for (int turn = 0; turn < 12000; ++turn) {
    const std::vector<CUdeviceptr>& own = blocks[turn % 4 / 2];
    const auto start = std::chrono::steady_clock::now();
    for (size_t count = 0; count < batch; ++count, next = (next + 37) % pairs) {
      MUST(call(forms[turn % 2], own[next], own[pairs + next]));
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    times[turn % 4].push_back(time.count() / batch);
    MUST(cuStreamSynchronize(stream));
  }
  for (auto& each : times) std::sort(each.begin(), each.end());
  const auto median = [&](int way) { return times[way][times[way].size() / 2]; };
  const double hook = median(1) - median(0);
  std::printf("RESULT [%.0f, %.0f, %.0f]\n", median(2), hook, median(3) - median(2) - hook);
}
