// Managed memory occupies a card from the time that a prefetch to it runs.
#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

// With no target the pages go to the host. Those that a card has no room for stay there too.
void prefetch(CUdeviceptr address, std::size_t bytes, Device* target, CUstream handle) {
  const auto stream = working_stream(handle);
  forbid_in_capture(*stream);
  Allocation& block = out(allocation_holding(address));
  const std::uint64_t start = address - block.base;
  require(block.kind == Kind::managed && bytes != 0 && bytes <= block.bytes - start);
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

}  // extern "C"
}  // namespace cudapool::sim
