// What the simulated GPU promises beyond behaving like a real one, which test/conformance checks.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/resource.h>

#include <atomic>
#include <string>
#include <thread>

#include "test/sim/rig.hpp"

using namespace cudapool::sim;

namespace {

void* resolved(const char* name, int version, cuuint64_t flags = 0) {
  void* function = nullptr;
  REQUIRE(cuGetProcAddress_v2(name, &function, version, flags, nullptr) == CUDA_SUCCESS);
  return function;
}

long peak_resident_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace

TEST_CASE("a wait runs only the work that the stream depends on") {
  std::atomic<bool> before_event{};
  std::atomic<bool> after_event{};
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  cudaEvent_t event = nullptr;
  REQUIRE(cudaEventCreate(&event) == cudaSuccess);
  raise_later(first, before_event);
  REQUIRE(cudaEventRecord(event, first) == cudaSuccess);
  raise_later(first, after_event);

  CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
  CHECK(cudaStreamSynchronize(second) == cudaSuccess);
  CHECK(cudaStreamSynchronize(nullptr) == cudaSuccess);
  CHECK_FALSE(before_event);

  CHECK(cudaStreamWaitEvent(second, event, 0) == cudaSuccess);
  CHECK(cudaStreamSynchronize(second) == cudaSuccess);
  CHECK(before_event);
  CHECK_FALSE(after_event);

  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK(after_event);
}

TEST_CASE("a barrier on a context orders later work without running any") {
  std::atomic<bool> earlier{};
  std::atomic<bool> later{};
  cudaEvent_t event = nullptr;
  CUcontext context = nullptr;
  REQUIRE(cudaEventCreate(&event) == cudaSuccess);
  REQUIRE(cuCtxGetCurrent(&context) == CUDA_SUCCESS);
  raise_later(new_stream(), earlier);
  CHECK(cuCtxRecordEvent(context, event) == CUDA_SUCCESS);
  CHECK(cuCtxWaitEvent(context, event) == CUDA_SUCCESS);
  CHECK_FALSE(earlier);

  cudaStream_t stream = new_stream();
  raise_later(stream, later);
  CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(earlier);
}

TEST_CASE("a program that polls gets its work done, even work that waits for the program") {
  std::atomic<bool> released{};
  const auto hold = [](void* flag) {
    while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
  };
  cudaStream_t stream = new_stream();
  REQUIRE(cudaLaunchHostFunc(stream, hold, &released) == cudaSuccess);
  int ready = 0;
  for (int i = 0; i < 1000; ++i) ready += cudaStreamQuery(stream) == cudaSuccess ? 1 : 0;
  CHECK(ready == 0);
  released = true;
  while (cudaStreamQuery(stream) == cudaErrorNotReady) std::this_thread::yield();
}

TEST_CASE("work on memory that was freed too early does not crash") {
  void* block = new_block(8 * mebibyte);
  cudaStream_t late = new_stream();
  REQUIRE(cudaMemsetAsync(block, 1, 8 * mebibyte, late) == cudaSuccess);
  REQUIRE(cudaFreeAsync(block, new_stream()) == cudaSuccess);
  CHECK(cudaStreamSynchronize(late) == cudaSuccess);
}

TEST_CASE("small requests share a page and large ones take whole pages") {
  const auto before = cudasim_used_bytes(0);
  void* first = new_block(mebibyte);
  void* second = new_block(mebibyte);
  CHECK(cudasim_used_bytes(0) - before == 2 * mebibyte);
  void* large = new_block(mebibyte + 1);
  CHECK(cudasim_used_bytes(0) - before == 4 * mebibyte);
  CHECK(cudaFree(large) == cudaSuccess);
  CHECK(cudaFree(first) == cudaSuccess);
  CHECK(cudasim_used_bytes(0) - before == 2 * mebibyte);
  CHECK(cudaFree(second) == cudaSuccess);
  CHECK(cudasim_used_bytes(0) == before);
}

TEST_CASE("a small block takes the lowest gap that holds it, and gaps join") {
  void* first = new_block(1000);
  void* second = new_block(1);
  void* third = new_block(1);
  CHECK(address_of(second) == address_of(first) + 1024);
  CHECK(address_of(third) == address_of(second) + 512);
  CHECK(cudaFree(first) == cudaSuccess);
  CHECK(cudaFree(second) == cudaSuccess);
  CHECK(new_block(1536) == first);
  CHECK(cudaFree(first) == cudaSuccess);
  CHECK(cudaFree(third) == cudaSuccess);
}

TEST_CASE("untouched memory costs no RAM, even when it is exported") {
  const long before = peak_resident_kibibytes();
  void* block = new_block(8192 * mebibyte);
  cudaIpcMemHandle_t handle{};
  CHECK(cudaIpcGetMemHandle(&handle, block) == cudaSuccess);
  CHECK(peak_resident_kibibytes() - before < 256 * 1024);
  CHECK(cudaFree(block) == cudaSuccess);
}

TEST_CASE("the chosen call fails once, and every call is counted") {
  cudasim_reset_calls();
  cudasim_fail("cuMemAlloc", 2, CUDA_ERROR_UNKNOWN);
  void* first = new_block(1);
  CHECK(cudasim_failed_call() == nullptr);
  void* second = nullptr;
  CHECK(cudaMalloc(&second, 1) == cudaErrorUnknown);
  CHECK(cudaGetLastError() == cudaErrorUnknown);
  CHECK(std::string(cudasim_failed_call()) == "cuMemAlloc_v2");
  CHECK(cudaFree(new_block(1)) == cudaSuccess);
  CHECK(cudaFree(first) == cudaSuccess);
  CHECK(cudasim_calls("cuMemAlloc") == 3);
  CHECK(cudasim_calls(nullptr) > 3);
}

TEST_CASE("a look-up gives the named symbol of that version and default stream") {
  CHECK(resolved("cuMemAlloc", 13000) == dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
  CHECK(resolved("cuCtxSynchronize", 12080) == dlsym(RTLD_DEFAULT, "cuCtxSynchronize"));
  CHECK(resolved("cuCtxSynchronize", 13000) == dlsym(RTLD_DEFAULT, "cuCtxSynchronize_v2"));
  CHECK(resolved("cuMemFreeAsync", 13000, 2) == dlsym(RTLD_DEFAULT, "cuMemFreeAsync_ptsz"));
  CHECK(resolved("cuStreamGetId", 11080) == nullptr);
  CHECK(resolved("", 13000) == nullptr);
}
