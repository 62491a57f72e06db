// The driver API, linked by name and looked up as runtimes of every age look it up.
#include <cstdint>

#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

using LookUp11 = CUresult(const char*, void**, int, cuuint64_t);
using LookUp12 = CUresult(const char*, void**, int, cuuint64_t, void*);

// `look_up(name, flags)` gives an entry point. Its blocks must mix with those of the linked calls.
template <class LookUp>
void check_entry_points(const LookUp& look_up) {
  const auto alloc = reinterpret_cast<decltype(&cuMemAlloc)>(look_up("cuMemAlloc", 0));
  const auto free = reinterpret_cast<decltype(&cuMemFree)>(look_up("cuMemFree", 0));
  const Blocks neighbours(Kind::plain, 2, KiB);
  CUdeviceptr block = 0;
  MUST(alloc(&block, KiB));
  SUCCEEDS(cudaFree(pointer(block)));
  SUCCEEDS(free(address(allocate(Kind::plain, KiB))));

  // With this flag stream 0 is the thread's own, which a wait for the legacy stream doesn't cover.
  const auto free_async = reinterpret_cast<decltype(&cuMemFreeAsync)>(
      look_up("cuMemFreeAsync", CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
  void* late = allocate_on(cudaStreamPerThread, MiB);
  const Stream other;
  const Hold hold(cudaStreamPerThread, Hold::brief);
  MUST(cudaMemsetAsync(late, 1, MiB, cudaStreamPerThread));
  SUCCEEDS(free_async(address(late), nullptr));
  void* fresh = allocate_on(other, MiB);
  MUST(cudaMemsetAsync(fresh, 2, MiB, other));
  MUST(cudaStreamSynchronize(other));
  MUST(cudaDeviceSynchronize());
  CHECK(contents(fresh, MiB) == 2);
  SUCCEEDS(cudaFree(fresh));
}

}  // namespace

GPU_CASE("the driver's allocating calls give usable memory", "[driver]") {
  CUdeviceptr plain = 0;
  CUdeviceptr async = 0;
  CUdeviceptr image = 0;
  CUdeviceptr managed = 0;
  void* pinned = nullptr;
  void* portable = nullptr;
  std::size_t pitch = 0;
  MUST(cuMemAlloc(&plain, 4 * KiB));
  MUST(cuMemAllocAsync(&async, 4 * KiB, nullptr));
  MUST(cuMemAllocPitch(&image, &pitch, 1000, 4, 4));
  MUST(cuMemAllocManaged(&managed, 4 * KiB, CU_MEM_ATTACH_GLOBAL));
  MUST(cuMemAllocHost(&pinned, 4 * KiB));
  MUST(cuMemHostAlloc(&portable, 4 * KiB, CU_MEMHOSTALLOC_PORTABLE));
  CHECK(pitch == 1024);
  const auto all = {pointer(plain),   pointer(async), pointer(image),
                    pointer(managed), pinned,         portable};
  int mark = 0;
  for (void* block : all) fill(block, ++mark, 4 * KiB);
  mark = 0;
  for (void* block : all) CHECK(contents(block, 4 * KiB) == ++mark);
  SUCCEEDS(cuMemFree(plain));
  SUCCEEDS(cuMemFreeAsync(async, nullptr));
  SUCCEEDS(cuMemFree(image));
  SUCCEEDS(cuMemFree(managed));
  SUCCEEDS(cuMemFreeHost(pinned));
  SUCCEEDS(cuMemFreeHost(portable));
}

GPU_CASE("the driver's calls refuse bad arguments and leave the runtime's error alone",
         "[driver]") {
  warm_up(Kind::plain, KiB);
  CUdeviceptr block = 0;
  void* pinned = nullptr;
  std::size_t pitch = 0;
  CHECK(cuMemAlloc(&block, 0) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemAlloc(nullptr, KiB) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemAlloc(&block, SIZE_MAX) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemAllocPitch(&block, &pitch, 100, 4, 3) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemAllocPitch(&block, &pitch, 0, 4, 4) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemAllocPitch(&block, nullptr, 100, 4, 4) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemHostAlloc(&pinned, KiB, 0x80) == CUDA_ERROR_INVALID_VALUE);
  SUCCEEDS(cuMemFree(0));
  MUST(cuMemAlloc(&block, 4 * KiB));
  CHECK(cuMemFree(block + 512) == CUDA_ERROR_INVALID_VALUE);
  SUCCEEDS(cuMemFree(block));
  CHECK(cuMemFree(block) == CUDA_ERROR_INVALID_VALUE);
  SUCCEEDS(cudaGetLastError());
}

GPU_CASE("the driver's frees wait for the GPU", "[driver]") {
  const Stream stream;
  void* device = allocate(Kind::plain, KiB);
  void* pinned = allocate(Kind::pinned, KiB);
  const Hold first(stream, Hold::brief);
  MUST(cudaMemsetAsync(device, 1, KiB, stream));
  MUST(cuMemFree(address(device)));
  CHECK(first.over());
  const Hold second(stream, Hold::brief);
  MUST(cudaMemsetAsync(pinned, 1, KiB, stream));
  MUST(cuMemFreeHost(pinned));
  CHECK(second.over());
}

GPU_CASE("entry points looked up as CUDA 11 does mix with linked ones", "[driver]") {
  check_entry_points([](const char* name, cuuint64_t flags) {
    void* look_up = nullptr;
    void* found = nullptr;
    MUST(driver_function<LookUp11>("cuGetProcAddress")("cuGetProcAddress", &look_up, 11030, 0));
    MUST(reinterpret_cast<LookUp11*>(look_up)(name, &found, 11030, flags));
    return found;
  });
}

GPU_CASE("entry points looked up as CUDA 12 does mix with linked ones", "[driver]") {
  if (!needs_driver(12000)) return;
  check_entry_points([](const char* name, cuuint64_t flags) {
    auto* first = driver_function<LookUp12>("cuGetProcAddress_v2");
    void* look_up = nullptr;
    void* found = nullptr;
    MUST(first("cuGetProcAddress", &look_up, 12000, 0, nullptr));
    MUST(reinterpret_cast<LookUp12*>(look_up)(name, &found, 12000, flags, nullptr));
    return found;
  });
}

GPU_CASE("entry points found by dlsym mix with linked ones", "[driver]") {
  check_entry_points([](const std::string& name, cuuint64_t flags) {
    return driver_symbol((name + (flags == 0 ? "_v2" : "_ptsz")).c_str());
  });
}

GPU_CASE("a name that gained an argument is found in both forms", "[driver]") {
  if (!needs_driver(13000)) return;
  auto* look_up = driver_function<LookUp12>("cuGetProcAddress_v2");
  void* without_context = nullptr;
  void* with_context = nullptr;
  MUST(look_up("cuCtxSynchronize", &without_context, 12000, 0, nullptr));
  MUST(look_up("cuCtxSynchronize", &with_context, 13000, 0, nullptr));
  CHECK(without_context != with_context);
  CUcontext context = nullptr;
  MUST(cuCtxGetCurrent(&context));
  const Stream stream;
  const Hold hold(stream, Hold::brief);
  on_another_thread([&] {
    CHECK(reinterpret_cast<CUresult (*)()>(without_context)() == CUDA_ERROR_INVALID_CONTEXT);
    SUCCEEDS(reinterpret_cast<CUresult (*)(CUcontext)>(with_context)(context));
  });
  CHECK(hold.over());
}

}  // namespace conformance
