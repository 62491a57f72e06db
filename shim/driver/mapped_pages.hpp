// Pages of one GPU, from the driver's calls for virtual memory. None of them needs a context.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "allocator/upstream/card.hpp"
#include "shim/driver/clearer.hpp"

namespace cudapool {

// For host memory that is near the GPU.
CUmemAllocationProp host_pages_near(CUdevice ordinal) noexcept;

class MappedPages final : public PageBacking {
 public:
  static bool is_supported(CUdevice ordinal) noexcept;

  // With a `context`, they stand in for its cudaMalloc memory.
  MappedPages(Card& card, Clearer& clearer, CUdevice ordinal,
              const ContextHandle* context = nullptr);

  // Changes another GPU's access to all pages, now and later.
  CUresult set_access(const CUmemAccessDesc& access) noexcept;

  Address reserve(Bytes bytes) override;
  void unreserve(Address address, Bytes bytes) override;
  Status map_on_host(Address address, Bytes bytes) override;
  Status map(Address address, Bytes bytes, Bytes handle_bytes) override;
  bool map_again(Address to, Address from, Bytes bytes) override;
  bool unmap(Address address, Bytes bytes) override;

 private:
  CUresult show(CUmemGenericAllocationHandle handle, Address address, Bytes bytes) noexcept;
  bool remove(Address address, Bytes bytes) noexcept;

  Card& card_;
  Clearer& clearer_;
  const ContextHandle* const context_;
  CUmemAllocationProp properties_;
  std::recursive_mutex mutex_;  // the driver may call back
  std::vector<CUmemAccessDesc> access_;
  std::map<Address, Bytes> handles_;
};

}  // namespace cudapool
