// Memory that no allocation call shows. The hidden cases need CUDASIM_OVERHEADS=1.
#include <vector>

#include "test/sim/rig.hpp"

using namespace cudapool::sim;

namespace {

struct FreshContext {
  FreshContext() {
    REQUIRE(cudaDeviceReset() == cudaSuccess);
    REQUIRE(cudaFree(nullptr) == cudaSuccess);
    before = cudasim_used_bytes(0);
  }
  std::uint64_t mebibytes_taken() const { return (cudasim_used_bytes(0) - before) / mebibyte; }

  std::uint64_t before = 0;
};

CUresult launch(void* function) {
  return cuLaunchKernel(static_cast<CUfunction>(function), 1, 1, 1, 1, 1, 1, 0,
                        CU_STREAM_PER_THREAD, nullptr, nullptr);
}

std::vector<cudaGraphExec_t> graphs_of_ten_kernels(std::size_t count) {
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal) == cudaSuccess);
  for (int i = 0; i < 10; ++i) REQUIRE(launch(cudasim_kernel("step")) == CUDA_SUCCESS);
  REQUIRE(cudaStreamEndCapture(cudaStreamPerThread, &graph) == cudaSuccess);
  std::vector<cudaGraphExec_t> instances(count);
  for (auto& instance : instances)
    REQUIRE(cudaGraphInstantiate(&instance, graph, 0) == cudaSuccess);
  REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
  return instances;
}

void* new_managed_block(std::size_t bytes) {
  void* block = nullptr;
  REQUIRE(cudaMallocManaged(&block, bytes) == cudaSuccess);
  return block;
}

void prefetch_now(void* block, std::size_t bytes, cudaMemLocationType to) {
  REQUIRE(cudaMemPrefetchAsync(block, bytes, {to, 0}, 0, nullptr) == cudaSuccess);
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
}

}  // namespace

TEST_CASE_METHOD(FreshContext, "by default there are no overheads") {
  CUcontext context = nullptr;
  REQUIRE(cuCtxCreate_v2(&context, 0, 0) == CUDA_SUCCESS);
  new_stream();
  graphs_of_ten_kernels(1);
  prefetch_now(new_managed_block(mebibyte), mebibyte, cudaMemLocationTypeDevice);
  CHECK(mebibytes_taken() == 0);
  CHECK(cuCtxDestroy_v2(context) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(FreshContext, "a context takes memory, and takes all of it along",
                 "[.overheads]") {
  CHECK(before == 528 * mebibyte);
  CUcontext context = nullptr;
  REQUIRE(cuCtxCreate_v2(&context, 0, 0) == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 528);
  new_stream();
  graphs_of_ten_kernels(1);
  CHECK(cuCtxDestroy_v2(context) == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 0);
  CHECK(cudaDeviceReset() == cudaSuccess);
  CHECK(cudasim_used_bytes(0) == 0);
}

TEST_CASE_METHOD(FreshContext, "overheads are refused on a full card", "[.overheads]") {
  cudasim_set_neighbour(0, UINT64_MAX);
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CHECK(cuCtxCreate_v2(&context, 0, 0) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuStreamCreate(&stream, 0) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(launch(cudasim_kernel("step")) == CUDA_ERROR_OUT_OF_MEMORY);
  cudasim_set_neighbour(0, 0);
  CHECK(mebibytes_taken() == 0);
}

TEST_CASE_METHOD(FreshContext, "streams share pages, which later ones reuse", "[.overheads]") {
  std::vector<cudaStream_t> streams{new_stream()};
  CHECK(mebibytes_taken() == 2);
  while (streams.size() < 3) streams.push_back(new_stream());
  CHECK(mebibytes_taken() == 2);
  while (streams.size() < 1000) streams.push_back(new_stream());
  CHECK(mebibytes_taken() == 546);
  for (; !streams.empty(); streams.pop_back()) cudaStreamDestroy(streams.back());
  CHECK(mebibytes_taken() == 546);
  while (streams.size() < 1000) streams.push_back(new_stream());
  CHECK(mebibytes_taken() == 546);
}

TEST_CASE_METHOD(FreshContext, "instantiated graphs share pages", "[.overheads]") {
  constexpr std::uint64_t code = 2;
  const auto graphs = graphs_of_ten_kernels(1000);
  CHECK(mebibytes_taken() == 130 + code);
  for (cudaGraphExec_t graph : graphs) cudaGraphExecDestroy(graph);
  CHECK(mebibytes_taken() == code);
}

TEST_CASE_METHOD(FreshContext, "a library takes memory from first use to unload", "[.overheads]") {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  CUfunction function = nullptr;
  CUmodule module = nullptr;
  REQUIRE(cuLibraryLoadData(&library, "image", nullptr, nullptr, 0, nullptr, nullptr, 0) ==
          CUDA_SUCCESS);
  REQUIRE(cuLibraryGetKernel(&kernel, library, "step") == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 0);
  SECTION("function") { CHECK(cuKernelGetFunction(&function, kernel) == CUDA_SUCCESS); }
  SECTION("module") { CHECK(cuLibraryGetModule(&module, library) == CUDA_SUCCESS); }
  SECTION("launch") { CHECK(launch(kernel) == CUDA_SUCCESS); }
  CHECK(mebibytes_taken() == 2);
  CHECK(launch(kernel) == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 2);
  CHECK(cuLibraryUnload(library) == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 0);
  CHECK(launch(kernel) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(FreshContext, "modules, heaps and stacks take memory", "[.overheads]") {
  CUmodule module = nullptr;
  REQUIRE(cuModuleLoadData(&module, "image") == CUDA_SUCCESS);
  CHECK(mebibytes_taken() == 2);
  CHECK(cuModuleUnload(module) == CUDA_SUCCESS);
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 108 * mebibyte) == cudaSuccess);
  CHECK(mebibytes_taken() == 100);
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 2048) == cudaSuccess);
  CHECK(mebibytes_taken() == 100 + 264);
}

TEST_CASE_METHOD(FreshContext, "arrays are padded, and small ones share a page", "[.overheads]") {
  const cudaChannelFormatDesc texel{32, 0, 0, 0, cudaChannelFormatKindFloat};
  cudaArray_t array = nullptr;
  REQUIRE(cudaMallocArray(&array, &texel, 1920, 1080) == cudaSuccess);
  CHECK(mebibytes_taken() == 10);
  CHECK(cudaFreeArray(array) == cudaSuccess);
  cudaMipmappedArray_t levels = nullptr;
  REQUIRE(cudaMallocMipmappedArray(&levels, &texel, {2048, 2048, 0}, 12) == cudaSuccess);
  CHECK(mebibytes_taken() == 22);
  CHECK(cudaFreeMipmappedArray(levels) == cudaSuccess);
  for (int i = 0; i < 5; ++i) REQUIRE(cudaMalloc3DArray(&array, &texel, {8, 8, 8}) == cudaSuccess);
  CHECK(mebibytes_taken() == 2);
}

TEST_CASE_METHOD(FreshContext, "managed memory occupies the card once prefetched", "[.overheads]") {
  void* block = new_managed_block(16 * mebibyte);
  CHECK(mebibytes_taken() == 0);
  prefetch_now(block, 4 * mebibyte, cudaMemLocationTypeDevice);
  CHECK(mebibytes_taken() == 4);
  prefetch_now(block, 16 * mebibyte, cudaMemLocationTypeDevice);
  CHECK(mebibytes_taken() == 16);
  prefetch_now(block, 6 * mebibyte, cudaMemLocationTypeHost);
  CHECK(mebibytes_taken() == 10);
  SECTION("until it is freed") {
    CHECK(cudaFree(block) == cudaSuccess);
    CHECK(mebibytes_taken() == 0);
  }
  SECTION("until an allocation needs the room") {
    cudasim_set_neighbour(0, UINT64_MAX);
    CHECK(cudaMalloc(&block, 8 * mebibyte) == cudaSuccess);
    cudasim_set_neighbour(0, 0);
    CHECK(mebibytes_taken() == 8);
  }
}
