// Managed memory. A pooled block has one of the driver's allocations to itself, which may be larger
// and has had other owners.
#pragma once

#include "shim/hooks/code.hpp"
#include "shim/serve/managed_marks.hpp"
#include "shim/serve/retrying.hpp"
#include "shim/serve/serve.hpp"

namespace cudapool {

// These three mark the block, if it is pooled. A range that the driver would have refused becomes
// one that it does refuse.
CUdeviceptr to_advise(CUdeviceptr start, std::size_t bytes) noexcept;
CUdeviceptr to_prefetch(CUdeviceptr start, std::size_t bytes) noexcept;
ManagedRange to_attach(ManagedRange range) noexcept;

CUresult mem_alloc_managed(CUdeviceptr* out, std::size_t bytes, unsigned flags) noexcept;
CUresult mem_range_get_attribute(void* value, std::size_t value_bytes,
                                 CUmem_range_attribute attribute, CUdeviceptr start,
                                 std::size_t bytes) noexcept;
CUresult mem_range_get_attributes(void** values, std::size_t* value_bytes,
                                  CUmem_range_attribute* attributes, std::size_t count,
                                  CUdeviceptr start, std::size_t bytes) noexcept;

template <auto entry, typename Location>
CUresult mem_advise(CUdeviceptr start, std::size_t bytes, CUmem_advise advice,
                    Location location) noexcept {
  return (driver().*entry)(to_advise(start, bytes), bytes, advice, location);
}

template <auto entry>
struct Named {};
template <auto entry, auto... entries>
inline constexpr bool is_one_of_entries = is_among<Named<entry>, Named<entries>...>;

template <auto entry>
inline constexpr bool attaches =
    is_one_of_entries<entry, &Driver::cuStreamAttachMemAsync, &Driver::cuStreamAttachMemAsync_ptsz>;
template <auto entry>
inline constexpr bool prefetches =
    is_one_of_entries<entry, &Driver::cuMemPrefetchAsync, &Driver::cuMemPrefetchAsync_ptsz,
                      &Driver::cuMemPrefetchAsync_v2, &Driver::cuMemPrefetchAsync_v2_ptsz>;
template <auto entry>
inline constexpr bool prefetches_batch = is_one_of_entries<
    entry, &Driver::cuMemPrefetchBatchAsync, &Driver::cuMemPrefetchBatchAsync_ptsz,
    &Driver::cuMemDiscardAndPrefetchBatchAsync, &Driver::cuMemDiscardAndPrefetchBatchAsync_ptsz>;

template <auto entry>
CUresult attach(CUstream stream, CUdeviceptr start, std::size_t bytes, unsigned flags) noexcept {
  const ManagedRange range = to_attach({start, bytes});
  return retrying<entry>(stream, range.start, range.bytes, flags);
}

template <auto entry, typename... Rest>
CUresult prefetch(CUdeviceptr start, std::size_t bytes, Rest... rest) noexcept {
  return retrying<entry>(to_prefetch(start, bytes), bytes, rest...);
}

template <auto entry, typename... Rest>
CUresult prefetch_batch(CUdeviceptr* starts, std::size_t* sizes, std::size_t count,
                        Rest... rest) noexcept {
  const CUresult result = retrying<entry>(starts, sizes, count, rest...);
  for (std::size_t index = 0; result == CUDA_SUCCESS && index < count; ++index) {
    to_prefetch(starts[index], sizes[index]);
  }
  return result;
}

}  // namespace cudapool
