// A managed block is new in all but its contents.
#include <algorithm>
#include <array>
#include <cstring>

#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

// The forms that every driver has.
using Advise = CUresult(CUdeviceptr, std::size_t, CUmem_advise, CUdevice);
using Prefetch = CUresult(CUdeviceptr, std::size_t, CUdevice, CUstream);

void* managed_block(std::size_t size) {
  void* block = nullptr;
  MUST(cudaMallocManaged(&block, size, cudaMemAttachGlobal));
  return block;
}

CUresult advise(void* block, std::size_t size, CUmem_advise advice) {
  return driver_function<Advise>("cuMemAdvise")(address(block), size, advice, 0);
}

int range_attribute(CUmem_range_attribute which, void* block, std::size_t size) {
  int value = 99;
  MUST(cuMemRangeGetAttribute(&value, sizeof value, which, address(block), size));
  return value;
}

}  // namespace

GPU_CASE("a managed block has no advice or prefetch from an earlier one", "[managed]") {
  for (const std::size_t size : {9 * MiB, 9 * MiB, 8 * MiB + KiB, 7 * MiB + 512}) {
    CAPTURE(size);
    void* block = managed_block(size);
    CHECK(range_attribute(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, block, size) == 0);
    for (const auto which :
         {CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY,
          CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION}) {
      CAPTURE(which);
      CHECK(range_attribute(which, block, size) == CU_DEVICE_INVALID);
    }
    for (const auto advice : {CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
                              CU_MEM_ADVISE_SET_ACCESSED_BY}) {
      MUST(advise(block, size, advice));
    }
    MUST(driver_function<Prefetch>("cuMemPrefetchAsync")(address(block), size, 0, nullptr));
    CHECK(range_attribute(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, block, size) == 1);
    CHECK(range_attribute(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, block, size) == 0);
    MUST(cudaFree(block));
  }
}

GPU_CASE("a managed block's range is its own", "[managed]") {
  const std::size_t larger = GENERATE(5 * KiB, 10 * MiB);
  void* earlier = managed_block(larger);
  const auto earlier_id = attribute<unsigned long long>(CU_POINTER_ATTRIBUTE_BUFFER_ID, earlier);
  MUST(cudaFree(earlier));
  const std::size_t size = larger * 4 / 5;
  void* block = managed_block(size);
  CHECK(attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside(block, KiB)) ==
        address(block));
  CHECK(attribute<std::size_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, block) == size);
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_MANAGED, block) == 1);
  CHECK(attribute<unsigned long long>(CU_POINTER_ATTRIBUTE_BUFFER_ID, block) != earlier_id);
  CHECK(advise(block, larger, CU_MEM_ADVISE_SET_READ_MOSTLY) == CUDA_ERROR_INVALID_VALUE);
  REFUSED(cudaFree(inside(block, 512)), cudaErrorInvalidValue);
  REFUSED(cudaFreeHost(block), cudaErrorInvalidValue);
  REFUSED(cudaFreeAsync(block, nullptr), cudaErrorNotSupported);
  MUST(cudaFree(block));
  REFUSED(cudaFree(block), cudaErrorInvalidValue);
}

GPU_CASE("a managed block is attached to a stream whole, by its own length", "[managed]") {
  for (const std::size_t size : {10 * MiB, 8 * MiB, 5 * KiB, 4 * KiB}) {
    CAPTURE(size);
    const Stream stream;
    void* block = managed_block(size);
    const auto attach = [&](std::size_t length) {
      return cuStreamAttachMemAsync(stream, address(block), length, CU_MEM_ATTACH_SINGLE);
    };
    CHECK(attach(size / 2) == CUDA_ERROR_INVALID_VALUE);
    CHECK(attach(size * 5 / 4) == CUDA_ERROR_INVALID_VALUE);
    SUCCEEDS(attach(0));
    SUCCEEDS(attach(size));
    MUST(cudaMemsetAsync(block, 3, size, stream));
    MUST(cudaStreamSynchronize(stream));
    CHECK(static_cast<char*>(block)[size - 1] == 3);
    MUST(cudaFree(block));
  }
}

GPU_CASE("work queued before a managed free never reaches the host's next block", "[managed]") {
  const std::size_t size = GENERATE(4 * KiB, 3 * MiB);
  const Stream stream;
  void* block = managed_block(size);
  const Hold hold(stream, Hold::brief);
  MUST(cudaMemsetAsync(block, 1, size, stream));
  MUST(cudaFree(block));
  CHECK(hold.over());
  auto* next = static_cast<char*>(managed_block(size));
  std::memset(next, 2, size);
  MUST(cudaDeviceSynchronize());
  CHECK(std::count(next, next + size, 2) == static_cast<std::ptrdiff_t>(size));
  MUST(cudaFree(next));
}

}  // namespace conformance
