#include "shim/hooks/queries.hpp"

#include <cstring>

#include "shim/hooks/serve.hpp"

namespace cudapool {
namespace {

struct Description {
  bool pooled = false;
  CUdeviceptr to_ask = 0;  // the pointer that the driver is asked about
  CUdeviceptr base = 0;
  Record record;
  bool sync_memops = false;
};

Description describe_pointer(CUdeviceptr pointer) {
  Description description;
  description.to_ask = pointer;
  Process* process = Process::running();
  if (process == nullptr) return description;
  const Found found =
      process->allocator().inspect(Address{pointer}, [&](const Block& block, Pool&) {
        description = {true, pointer, raw(block.address()), block.record, block.sync_memops};
      });
  if (found == Found::invalid) description.to_ask = bad_pointer;
  return description;
}

template <typename Value>
void store(void* destination, Value value) {
  if (destination != nullptr) std::memcpy(destination, &value, sizeof value);
}

void correct(void* value, CUpointer_attribute attribute, const Description& block) {
  // The driver counts its own ids up from small numbers, so this bit keeps ours apart.
  constexpr unsigned long long own_id = 1ULL << 62U;
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) store(value, block.base);
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) store(value, block.record.requested);
  if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID) store(value, own_id + block.record.serial);
  // The flag may be a bool or an int, and the driver has just written 0 or 1 to its low byte.
  if (attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) store(value, block.sync_memops);
}

}  // namespace

CUresult mem_get_address_range(CUdeviceptr* base, std::size_t* size, CUdeviceptr pointer) noexcept {
  const Description block = describe_pointer(pointer);
  const CUresult result = driver().cuMemGetAddressRange_v2(base, size, block.to_ask);
  if (result == CUDA_SUCCESS && block.pooled) {
    store(base, block.base);
    store(size, block.record.requested);
  }
  return result;
}

CUresult pointer_get_attribute(void* value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) noexcept {
  const Description block = describe_pointer(pointer);
  const CUresult result = driver().cuPointerGetAttribute(value, attribute, block.to_ask);
  if (result == CUDA_SUCCESS && block.pooled) correct(value, attribute, block);
  return result;
}

CUresult pointer_get_attributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr pointer) noexcept {
  const Description block = describe_pointer(pointer);
  const CUresult result = driver().cuPointerGetAttributes(count, attributes, values, block.to_ask);
  for (unsigned index = 0; result == CUDA_SUCCESS && index < count; ++index) {
    if (block.pooled) correct(values[index], attributes[index], block);
    // For unknown memory the driver may repeat the pointer that it was given.
    const bool echoed = block.to_ask != pointer && values[index] != nullptr &&
                        attributes[index] == CU_POINTER_ATTRIBUTE_HOST_POINTER &&
                        std::memcmp(values[index], &bad_pointer, sizeof bad_pointer) == 0;
    if (echoed) store(values[index], pointer);
  }
  return result;
}

CUresult pointer_set_attribute(const void* value, CUpointer_attribute attribute,
                               CUdeviceptr pointer) noexcept {
  const Description block = describe_pointer(pointer);
  if (!block.pooled || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || value == nullptr) {
    return driver().cuPointerSetAttribute(value, attribute, block.to_ask);
  }
  // The driver keeps the flag for the whole chunk, where a neighbour may need it: never clear it.
  const bool wanted = *static_cast<const unsigned char*>(value) != 0;
  const CUresult result =
      wanted ? driver().cuPointerSetAttribute(value, attribute, pointer) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return result;
  Process::running()->allocator().inspect(Address{pointer},
                                          [&](Block& own, Pool&) { own.sync_memops = wanted; });
  return result;
}

}  // namespace cudapool
