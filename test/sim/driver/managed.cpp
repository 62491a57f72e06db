// Managed memory occupies a card from the time that a prefetch to it runs. Advice is kept for a
// whole block.
#include <algorithm>

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

Allocation& block_holding(CUdeviceptr address, std::size_t bytes) {
  Allocation& block = out(allocation_holding(address));
  require(block.kind == Kind::managed && bytes != 0 &&
          bytes <= block.bytes - (address - block.base));
  return block;
}

void advise(CUdeviceptr address, std::size_t bytes, CUmem_advise advice, CUdevice device) {
  Advice& kept = block_holding(address, bytes).advice;
  switch (advice) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY:
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
      kept.read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
      break;
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
      kept.preferred = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? device : CU_DEVICE_INVALID;
      break;
    case CU_MEM_ADVISE_SET_ACCESSED_BY:
      kept.accessed_by.insert(device);
      break;
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
      kept.accessed_by.erase(device);
      break;
    default:
      refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void describe(int* answer, std::size_t bytes, CUmem_range_attribute attribute, const Advice& kept) {
  require(answer != nullptr && bytes >= sizeof(int));
  const std::size_t count = bytes / sizeof(int);
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY:
      *answer = kept.read_mostly ? 1 : 0;
      break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
      *answer = kept.preferred;
      break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
      *answer = kept.prefetched_to;
      break;
    case CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY:
      std::fill_n(answer, count, CU_DEVICE_INVALID);
      std::copy_n(kept.accessed_by.begin(), std::min(count, kept.accessed_by.size()), answer);
      break;
    default:
      refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

// With no target the pages go to the host. Those that a card has no room for stay there too.
void prefetch(CUdeviceptr address, std::size_t bytes, Device* target, CUstream handle) {
  const auto stream = working_stream(handle);
  forbid_in_capture(*stream);
  Allocation& block = block_holding(address, bytes);
  const std::uint64_t start = address - block.base;
  block.advice.prefetched_to = target != nullptr ? target->ordinal : CU_DEVICE_CPU;
  if (!block.residence) block.residence = std::make_shared<Residence>();
  const auto move = [=, whole = block.bytes, weak = std::weak_ptr(block.residence)] {
    const auto residence = weak.lock();
    if (!residence || !machine().settings.overheads) return;
    for (auto page = round_down(start, page_bytes); page < start + bytes; page += page_bytes) {
      residence->erase(page);
      if (target == nullptr) continue;
      const Share share = target->managed_pages.take(std::min(page_bytes, whole - page));
      if (share) (*residence)[page] = {target, share};
    }
  };
  enqueue(*stream, {Work::device, move});
}

}  // namespace

extern "C" {

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream) {
  return enter(__func__, [&] {
    prefetch(address, bytes, device == CU_DEVICE_CPU ? nullptr : &device_at(device), stream);
  });
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                               unsigned flags, CUstream stream) {
  return enter(__func__, [&] {
    require(flags == 0 && location.type != CU_MEM_LOCATION_TYPE_INVALID);
    const bool to_card = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    prefetch(address, bytes, to_card ? &device_at(location.id) : nullptr, stream);
  });
}

CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device) {
  return enter(__func__, [&] { advise(address, bytes, advice, device); });
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise advice,
                        CUmemLocation location) {
  const CUdevice device =
      location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
  return enter(__func__, [&] { advise(address, bytes, advice, device); });
}

CUresult cuMemRangeGetAttribute(void* answer, size_t answer_bytes, CUmem_range_attribute attribute,
                                CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    describe(static_cast<int*>(answer), answer_bytes, attribute,
             block_holding(address, bytes).advice);
  });
}

CUresult cuMemRangeGetAttributes(void** answers, size_t* answer_bytes,
                                 CUmem_range_attribute* attributes, size_t count,
                                 CUdeviceptr address, size_t bytes) {
  return enter(__func__, [&] {
    for (std::size_t index = 0; index < count; ++index) {
      describe(static_cast<int*>(answers[index]), answer_bytes[index], attributes[index],
               block_holding(address, bytes).advice);
    }
  });
}

// Where the host and the GPU may use a block at once, only the count of these calls shows them.
CUresult cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t bytes,
                                unsigned flags) {
  return enter(__func__, [&] {
    working_stream(handle);
    const Allocation& block = allocation_starting_at(address);
    require(block.kind == Kind::managed && (bytes == 0 || bytes == block.bytes) && flags != 0);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
