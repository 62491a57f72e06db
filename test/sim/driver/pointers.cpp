// What the driver says about an address.
#include <cstring>

#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {
namespace {

// The piece of physical memory under an address.
struct Mapping {
  CUdeviceptr base;
  std::uint64_t bytes;
  std::uint64_t id;
};

Mapping mapping_under(const Allocation& block, CUdeviceptr address) {
  if (block.pool) {
    return {round_down(address, pool_page_bytes), pool_page_bytes, block.pool->page_id(address)};
  }
  if (!block.region) return {block.base, block.bytes, block.buffer_id};
  const Region& region = *block.region;
  return {region.first_page(), region.paged_bytes(), region.first_page() / page_bytes};
}

// With no allocation it writes the attribute's empty value.
void write_attribute(void* answer, CUpointer_attribute attribute, const Allocation* allocation,
                     CUdeviceptr address) {
  static const Allocation nothing{};
  const bool known = allocation != nullptr;
  const Allocation& block = known ? *allocation : nothing;
  const auto write = [&](auto value) { std::memcpy(answer, &value, sizeof(decltype(value))); };
  const auto write_flag = [&](bool value) { write(known && value ? 1U : 0U); };
  require(answer != nullptr);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return write(address_of(block.context ? block.context->handle : nullptr));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (!known) return write(0U);
      return write(block.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return write(known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return write(!known || block.on_host() || block.kind == Kind::managed ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return write(block.sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return write(block.buffer_id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return write_flag(block.kind == Kind::managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return write(known ? block.device->ordinal : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
      return write_flag(block.kind == Kind::device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return write(block.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return write(block.bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return write_flag(true);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return write(known ? unsigned{CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE} : 0U);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return write(address_of(block.pool ? block.pool->handle : nullptr));
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return write(mapping_under(block, address).base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return write(mapping_under(block, address).bytes);
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return write(mapping_under(block, address).id);
    default:
      refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

extern "C" {

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return enter(__func__, [&] {
    const Allocation* allocation = allocation_holding(address);
    require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
    put(base, allocation->base);
    put(bytes, allocation->bytes);
  });
}

CUresult cuPointerGetAttribute(void* answer, CUpointer_attribute attribute, CUdeviceptr address) {
  return enter(__func__, [&] {
    Allocation& allocation = out(allocation_holding(address));
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS) {
      require(!allocation.on_host());
      out(static_cast<CUDA_POINTER_ATTRIBUTE_P2P_TOKENS*>(answer)) = {};
      allocation.sync_memops = 1;
      return;
    }
    require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation.on_host() ||
            allocation.kind == Kind::managed);
    write_attribute(answer, attribute, &allocation, address);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr address) {
  return enter(__func__, [&] {
    require(count > 0 && attributes != nullptr && answers != nullptr);
    for (unsigned i = 0; i < count; ++i) {
      write_attribute(answers[i], attributes[i], allocation_holding(address), address);
    }
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  return enter(__func__, [&] {
    Allocation& allocation = out(allocation_holding(address));
    require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    require(allocation.kind != Kind::mapped, CUDA_ERROR_NOT_SUPPORTED);
    allocation.sync_memops = out(static_cast<const unsigned*>(value)) != 0 ? 1 : 0;
  });
}

}  // extern "C"
}  // namespace cudapool::sim
