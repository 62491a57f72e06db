// What MPI, NCCL and Numba ask about a pointer describes the program's own block.
#include <array>
#include <set>

#include "test/conformance/rig/memory.hpp"

namespace conformance {
namespace {

unsigned long long buffer_id(const void* block) {
  return attribute<unsigned long long>(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
}

}  // namespace

GPU_CASE("an address range is the block's own base and requested size", "[pointers]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  const std::size_t size = GENERATE(std::size_t{1000}, 3 * MiB + 1);
  const Blocks blocks(kind, 3, size);
  for (const std::size_t offset : {std::size_t{0}, size - 1}) {
    CAPTURE(kind, size, offset);
    void* probe = inside(blocks[1], offset);
    CUdeviceptr base = 0;
    std::size_t length = 0;
    SUCCEEDS(cuMemGetAddressRange(&base, &length, address(probe)));
    CHECK(base == address(blocks[1]));
    CHECK(length == size);
    SUCCEEDS(cuMemGetAddressRange(nullptr, &length, address(probe)));
    SUCCEEDS(cuMemGetAddressRange(&base, nullptr, address(probe)));
    CHECK(attribute<void*>(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, probe) == blocks[1]);
    CHECK(attribute<std::size_t>(CU_POINTER_ATTRIBUTE_RANGE_SIZE, probe) == size);
  }
}

GPU_CASE("a large block's mapping is its own, and small blocks share a page's", "[pointers]") {
  const Kind kind = GENERATE(Kind::plain, Kind::pinned);
  const std::size_t size = GENERATE(4 * KiB, 3 * MiB);
  CAPTURE(kind, size);
  // A pool may cut the next blocks from this one's memory.
  warm_up(kind, 8 * MiB);
  const Blocks blocks(kind, 6, size);
  std::set<CUdeviceptr> bases;
  std::set<unsigned long long> ids;
  for (std::size_t index = 0; index < 6; ++index) {
    const void* probe = inside(blocks[index], size - 1);
    const auto base = attribute<CUdeviceptr>(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, probe);
    CHECK(base == address(blocks[index]) / (2 * MiB) * (2 * MiB));
    CHECK(attribute<std::size_t>(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, probe) ==
          (size > MiB ? 4 * MiB : 2 * MiB));
    bases.insert(base);
    ids.insert(attribute<unsigned long long>(CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, probe));
  }
  CHECK(ids.size() == bases.size());
}

GPU_CASE("asking for a block's peer tokens makes its copies synchronous", "[pointers]") {
  if (!needs_ipc_and_sync_memops()) return;
  const Blocks blocks(Kind::plain, 1, 3 * MiB);
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, blocks[0]) == 0);
  attribute<CUDA_POINTER_ATTRIBUTE_P2P_TOKENS>(CU_POINTER_ATTRIBUTE_P2P_TOKENS, blocks[0]);
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, blocks[0]) == 1);
}

GPU_CASE("a freed pinned block has no flags and no device pointer", "[pointers]") {
  const Blocks neighbours(Kind::pinned, 2, KiB);
  void* block = allocate(Kind::pinned, KiB);
  unsigned flags = 0;
  CUdeviceptr mapped = 0;
  SUCCEEDS(cuMemHostGetFlags(&flags, block));
  SUCCEEDS(cuMemHostGetDevicePointer(&mapped, block, 0));
  CHECK(mapped == address(block));
  MUST(cudaFreeHost(block));
  CHECK(cuMemHostGetFlags(&flags, block) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemHostGetDevicePointer(&mapped, block, 0) == CUDA_ERROR_INVALID_VALUE);
}

GPU_CASE("a freed block has no address range", "[pointers]") {
  const Blocks neighbours(Kind::plain, 2, KiB);
  void* block = allocate(Kind::plain, GENERATE(1 * KiB, 4 * MiB));
  MUST(cudaFree(block));
  CUdeviceptr base = 0;
  std::size_t length = 0;
  unsigned long long id = 0;
  CHECK(cuMemGetAddressRange(&base, &length, address(block)) == CUDA_ERROR_NOT_FOUND);
  CHECK(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address(block)) ==
        CUDA_ERROR_INVALID_VALUE);
}

GPU_CASE("every allocation has a new buffer id, the same for all its bytes", "[pointers]") {
  std::set<unsigned long long> seen;
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) {
    for (int round = 0; round < 3; ++round) {
      CAPTURE(kind, round);
      const Blocks blocks(kind, 2, 4 * KiB);
      CHECK(seen.insert(buffer_id(blocks[0])).second);
      CHECK(seen.insert(buffer_id(blocks[1])).second);
      CHECK(buffer_id(inside(blocks[1], KiB)) == buffer_id(blocks[1]));
    }
  }
}

GPU_CASE("attributes asked for together agree with those asked for singly", "[pointers]") {
  const Blocks blocks(Kind::plain, 2, 5000);
  void* base = nullptr;
  std::size_t size = 0;
  unsigned long long id = 0;
  unsigned type = 0;
  std::array names{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_BUFFER_ID, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
  std::array<void*, 4> values{&base, &size, &id, &type};
  MUST(cuPointerGetAttributes(names.size(), names.data(), values.data(), address(blocks[1]) + 9));
  CHECK(base == blocks[1]);
  CHECK(size == 5000);
  CHECK(id == buffer_id(blocks[1]));
  CHECK(type == CU_MEMORYTYPE_DEVICE);
}

GPU_CASE("the runtime knows each kind of pointer", "[pointers]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  CAPTURE(kind);
  const Blocks blocks(kind, 2, KiB);
  void* probe = inside(blocks[1], 100);
  cudaPointerAttributes attributes{};
  MUST(cudaPointerGetAttributes(&attributes, probe));
  CHECK(attributes.type == (kind == Kind::pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice));
  CHECK(attributes.device == 0);
  CHECK(attributes.devicePointer == probe);
  CHECK(attributes.hostPointer == (kind == Kind::pinned ? probe : nullptr));
}

GPU_CASE("plain memory can be prepared for RDMA and for export", "[pointers]") {
  if (!needs_ipc_and_sync_memops()) return;
  const Blocks blocks(Kind::plain, 2, KiB);
  const unsigned on = 1;
  SUCCEEDS(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(blocks[1])));
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, blocks[1]) == 1);
  CHECK(attribute<unsigned>(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, blocks[1]) == 1);
  const unsigned off = 0;
  SUCCEEDS(cuPointerSetAttribute(&off, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(blocks[1])));
}

GPU_CASE("memory that the program maps itself can't be exported or prepared", "[pointers]") {
  constexpr std::size_t size = 2 * MiB;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr range = 0;
  MUST(cuMemCreate(&memory, size, &properties, 0));
  MUST(cuMemAddressReserve(&range, size, 0, 0, 0));
  MUST(cuMemMap(range, size, 0, memory, 0));
  MUST(cuMemSetAccess(range, size, &access, 1));
  fill(pointer(range), 3, size);
  CHECK(contents(pointer(range), size) == 3);

  cudaIpcMemHandle_t handle{};
  const unsigned on = 1;
  REFUSED(cudaIpcGetMemHandle(&handle, pointer(range)), cudaErrorInvalidValue);
  CHECK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, range) ==
        CUDA_ERROR_NOT_SUPPORTED);
  SUCCEEDS(cuMemUnmap(range, size));
  SUCCEEDS(cuMemAddressFree(range, size));
  SUCCEEDS(cuMemRelease(memory));
}

}  // namespace conformance
