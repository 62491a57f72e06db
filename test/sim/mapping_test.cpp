// Physical handles and their mappings on the simulated GPU.
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "test/sim/rig.hpp"

using namespace cudapool::sim;

namespace {

constexpr std::size_t piece = 4 * mebibyte;

struct MappedHandle {
  MappedHandle() { map_for_use(range, piece, handle); }
  ~MappedHandle() {
    cuMemUnmap(range, piece);
    cuMemUnmap(range + piece, piece);
    cuMemRelease(handle);
    cuMemAddressFree(range, 2 * piece);
  }

  CUdeviceptr range = new_range(2 * piece);
  CUmemGenericAllocationHandle handle = new_handle(piece);
};

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// The RAM behind every physical handle.
std::size_t page_file_bytes() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (!std::filesystem::read_symlink(entry).string().starts_with("/memfd:cudasim-pages"))
      continue;
    struct stat status {};
    REQUIRE(stat(entry.path().c_str(), &status) == 0);
    return status.st_blocks * 512;
  }
  FAIL("there is no file of pages");
  return 0;
}

}  // namespace

TEST_CASE_METHOD(MappedHandle, "a handle that is mapped twice shows the same bytes in both") {
  map_for_use(range + piece, piece, handle);
  fill_now(range + 5, 9, 1);
  CHECK(byte_at(range + piece + 5) == 9);
  fill_now(range + piece, 0, piece);
  CHECK(byte_at(range + 5) == 0);
}

TEST_CASE_METHOD(MappedHandle, "bytes follow a handle to another address") {
  fill_now(range, 3, piece);
  REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
  map_for_use(range + piece, piece, handle);
  const auto fresh = new_handle(piece);
  map_for_use(range, piece, fresh);
  CHECK(cuMemRelease(fresh) == CUDA_SUCCESS);
  CHECK(byte_at(range + 2 * piece - 1) == 3);
  CHECK(byte_at(range) == 0);

  fill_now(range + piece - 1, 4, 2);
  CHECK(byte_at(range + piece) == 4);
  CHECK(attribute_of<CUdeviceptr>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, range + piece + 1) ==
        range + piece);
}

TEST_CASE_METHOD(MappedHandle, "a handle is not mapped or unmapped in part, or over another") {
  CHECK(cuMemMap(range + piece, piece / 2, 0, handle, 0) != CUDA_SUCCESS);
  CHECK(cuMemMap(range + piece, piece / 2, piece / 2, handle, 0) != CUDA_SUCCESS);
  CHECK(cuMemMap(range + piece / 2, piece, 0, handle, 0) != CUDA_SUCCESS);
  map_for_use(range + piece, piece, handle);
  CHECK(cuMemUnmap(range, piece / 2) != CUDA_SUCCESS);
  CHECK(cuMemUnmap(range + piece / 2, piece / 2) != CUDA_SUCCESS);
  CHECK(cuMemUnmap(range, piece + piece / 2) != CUDA_SUCCESS);
  CHECK(cuMemAddressFree(range, 2 * piece) != CUDA_SUCCESS);
  CHECK(cuMemUnmap(range, 2 * piece) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(MappedHandle, "a mapping is of no use until access to it is granted") {
  REQUIRE(cuMemMap(range + piece, piece, 0, handle, 0) == CUDA_SUCCESS);
  CHECK(cuMemsetD8_v2(range + piece, 1, 1) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemsetD8_v2(range, 1, piece + 1) == CUDA_ERROR_INVALID_VALUE);
}

TEST_CASE_METHOD(MappedHandle, "memory lives until it is both released and unmapped") {
  const auto held = cudasim_used_bytes(0);
  fill_now(range, 3, piece);
  const auto ram = page_file_bytes();
  if (GENERATE(true, false)) {
    REQUIRE(cuMemRelease(handle) == CUDA_SUCCESS);
    CHECK(cudasim_used_bytes(0) == held);
    CHECK(byte_at(range) == 3);
    REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
  } else {
    REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
    CHECK(cudasim_used_bytes(0) == held);
    REQUIRE(cuMemRelease(handle) == CUDA_SUCCESS);
  }
  CHECK(cudasim_used_bytes(0) == held - piece);
  CHECK(page_file_bytes() == ram - piece);
}

TEST_CASE_METHOD(MappedHandle, "unmapping does not wait, so late work misses the handle") {
  cudaStream_t stream = new_stream();
  REQUIRE(cudaMemsetAsync(pointer_to(range), 1, piece, stream) == cudaSuccess);
  REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
  CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
  CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
  map_for_use(range, piece, handle);
  CHECK(byte_at(range) == 0);
}

TEST_CASE_METHOD(MappedHandle, "a mapping survives a reset") {
  fill_now(range, 5, 1);
  REQUIRE(cudaDeviceReset() == cudaSuccess);
  CHECK(byte_at(range) == 5);
}

TEST_CASE_METHOD(MappedHandle, "thousands of untouched handles cost no RAM and no descriptors") {
  constexpr std::size_t count = 3000;
  const auto descriptors = open_descriptors();
  const auto ram = page_file_bytes();
  const CUdeviceptr many = new_range(count * piece);
  for (std::size_t i = 0; i < count; ++i) {
    const auto next = new_handle(piece);
    map_for_use(many + i * piece, piece, next);
    REQUIRE(cuMemRelease(next) == CUDA_SUCCESS);
  }
  fill_now(many, 0, count * piece);
  CHECK(open_descriptors() == descriptors);
  CHECK(page_file_bytes() == ram);
  CHECK(cuMemUnmap(many, count * piece) == CUDA_SUCCESS);
  CHECK(cuMemAddressFree(many, count * piece) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(MappedHandle, "a reservation may be aligned, and far longer than the card") {
  constexpr std::size_t bytes = std::size_t{128} << 30;
  CUdeviceptr wide = 0;
  REQUIRE(cuMemAddressReserve(&wide, bytes, 1024 * mebibyte, 0, 0) == CUDA_SUCCESS);
  CHECK(wide % (1024 * mebibyte) == 0);
  map_for_use(wide + bytes - piece, piece, handle);
  fill_now(wide + bytes - 1, 8, 1);
  CHECK(byte_at(range + piece - 1) == 8);
  CHECK(cuMemUnmap(wide + bytes - piece, piece) == CUDA_SUCCESS);
  CHECK(cuMemAddressFree(wide, bytes) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(MappedHandle, "a retained handle needs a release of its own") {
  const auto held = cudasim_used_bytes(0);
  CUmemGenericAllocationHandle retained = 0;
  REQUIRE(cuMemRetainAllocationHandle(&retained, pointer_to(range + 9)) == CUDA_SUCCESS);
  CHECK(retained == handle);
  CHECK(cuMemRetainAllocationHandle(&retained, pointer_to(range + piece)) != CUDA_SUCCESS);
  REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
  REQUIRE(cuMemRelease(handle) == CUDA_SUCCESS);
  CHECK(cudasim_used_bytes(0) == held);
  REQUIRE(cuMemRelease(handle) == CUDA_SUCCESS);
  CHECK(cudasim_used_bytes(0) == held - piece);
}

TEST_CASE_METHOD(MappedHandle, "an imported handle has the exporter's bytes and takes no memory") {
  constexpr auto type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  int descriptor = -1;
  CHECK(cuMemExportToShareableHandle(&descriptor, handle, type, 0) == CUDA_ERROR_INVALID_VALUE);
  const auto before = cudasim_used_bytes(0);
  auto properties = on_card();
  properties.requestedHandleTypes = type;
  const auto exported = new_handle(piece, properties);
  const CUdeviceptr second = range + piece;
  map_for_use(second, piece, exported);
  fill_now(second + mebibyte, 6, 1);
  REQUIRE(cuMemExportToShareableHandle(&descriptor, exported, type, 0) == CUDA_SUCCESS);
  fill_now(second, 7, 1);

  const bool exporter_is_gone = GENERATE(true, false);
  REQUIRE(cuMemRelease(exported) == CUDA_SUCCESS);
  if (exporter_is_gone) REQUIRE(cuMemUnmap(second, piece) == CUDA_SUCCESS);
  CUmemGenericAllocationHandle imported = 0;
  REQUIRE(cuMemImportFromShareableHandle(&imported, pointer_to(descriptor), type) == CUDA_SUCCESS);
  close(descriptor);
  CHECK(cudasim_used_bytes(0) - before == (exporter_is_gone ? 0 : piece));
  REQUIRE(cuMemUnmap(range, piece) == CUDA_SUCCESS);
  map_for_use(range, piece, imported);
  CHECK(byte_at(range + mebibyte) == 6);
  CHECK(byte_at(range) == 7);
  CHECK(cuMemRelease(imported) == CUDA_SUCCESS);
  CHECK(cuMemImportFromShareableHandle(&imported, pointer_to(descriptor), type) != CUDA_SUCCESS);
}

TEST_CASE_METHOD(MappedHandle, "host pages map beside the card's and take none of it") {
  const auto before = cudasim_used_bytes(0);
  auto properties = on_card();
  properties.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
  const auto on_host = new_handle(piece, properties);
  map_for_use(range + piece, piece, on_host);
  CHECK(cuMemRelease(on_host) == CUDA_SUCCESS);
  CHECK(cudasim_used_bytes(0) == before);
  CHECK(attribute_of<unsigned>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, range + piece) ==
        CU_MEMORYTYPE_HOST);
  fill_now(range + piece - 1, 2, 2);
  CHECK(byte_at(range + piece) == 2);
}
