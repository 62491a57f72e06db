#include "shim/hooks/managed.hpp"

#include <cstring>

namespace cudapool {
namespace {

// Calls `visit(block)` if the range lies in a pooled managed block. Gives the start to pass on.
template <typename Visit>
CUdeviceptr in_block(CUdeviceptr start, std::size_t bytes, const Visit& visit) {
  Process* process = Process::running();
  if (process == nullptr || !process->options().pools.managed) return start;
  bool overruns = false;
  const auto look = [&](Block& block, const Source& source) {
    if (!source.traits().migrates()) return;
    overruns = bytes > block.record.requested - (Address{start} - block.address());
    if (!overruns) visit(block);
  };
  const Found found = process->allocator().inspect(Address{start}, look);
  return found == Found::invalid || overruns ? bad_pointer : start;
}

// No call makes the driver forget where the last owner prefetched to.
void hide_prefetch(void* value, CUmem_range_attribute attribute) {
  const auto store = [&](int answer) { std::memcpy(value, &answer, sizeof answer); };
  if (attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION) store(CU_DEVICE_INVALID);
  if (attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE) {
    store(CU_MEM_LOCATION_TYPE_INVALID);
  }
}

}  // namespace

CUdeviceptr to_advise(CUdeviceptr start, std::size_t bytes) noexcept {
  return in_block(start, bytes, [](Block& block) { block.marks.advised = true; });
}

CUdeviceptr to_prefetch(CUdeviceptr start, std::size_t bytes) noexcept {
  return in_block(start, bytes, [](Block& block) { block.marks.prefetched = true; });
}

// The driver takes only a whole allocation, whose length may be given as 0.
ManagedRange to_attach(ManagedRange range) noexcept {
  ManagedRange whole = range;
  const CUdeviceptr start = in_block(range.start, range.bytes, [&](Block& block) {
    const bool is_whole = Address{range.start} == block.address() &&
                          (range.bytes == 0 || range.bytes == block.record.requested);
    block.marks.attached = true;
    whole = {is_whole ? raw(block.chunk->origin) : bad_pointer, 0};
  });
  return start == range.start ? whole : ManagedRange{start, range.bytes};
}

CUresult mem_alloc_managed(CUdeviceptr* out, std::size_t bytes, unsigned flags) noexcept {
  // A block goes back to its first attachment when its stream ends, and that can't be changed.
  const bool unpooled = flags != CU_MEM_ATTACH_GLOBAL;
  const auto call = [&] { return driver().cuMemAllocManaged(out, bytes, flags); };
  return allocate_into(out, Slot::managed, bytes, call, unpooled);
}

CUresult mem_range_get_attribute(void* value, std::size_t value_bytes,
                                 CUmem_range_attribute attribute, CUdeviceptr start,
                                 std::size_t bytes) noexcept {
  bool is_unmoved = false;
  start = in_block(start, bytes, [&](Block& block) { is_unmoved = !block.marks.prefetched; });
  const CUresult result =
      driver().cuMemRangeGetAttribute(value, value_bytes, attribute, start, bytes);
  if (result == CUDA_SUCCESS && is_unmoved) hide_prefetch(value, attribute);
  return result;
}

CUresult mem_range_get_attributes(void** values, std::size_t* value_bytes,
                                  CUmem_range_attribute* attributes, std::size_t count,
                                  CUdeviceptr start, std::size_t bytes) noexcept {
  bool is_unmoved = false;
  start = in_block(start, bytes, [&](Block& block) { is_unmoved = !block.marks.prefetched; });
  const CUresult result =
      driver().cuMemRangeGetAttributes(values, value_bytes, attributes, count, start, bytes);
  for (std::size_t index = 0; result == CUDA_SUCCESS && is_unmoved && index < count; ++index) {
    hide_prefetch(values[index], attributes[index]);
  }
  return result;
}

}  // namespace cudapool
