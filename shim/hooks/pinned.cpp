#include "shim/hooks/pinned.hpp"

namespace cudapool {
namespace {

// Other flags share the slot that only counts, and the driver judges them.
Slot slot_for(unsigned flags) {
  constexpr unsigned pooled_flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  if ((flags & ~pooled_flags) != 0) return Slot::unpooled_host;
  return static_cast<Slot>(static_cast<std::size_t>(Slot::pinned) + flags);
}

}  // namespace

CUresult mem_alloc_host(void** out, std::size_t bytes) noexcept {
  return allocate_into(out, slot_for(0), bytes,
                       [&] { return driver().cuMemAllocHost_v2(out, bytes); });
}

CUresult mem_host_alloc(void** out, std::size_t bytes, unsigned flags) noexcept {
  return allocate_into(out, slot_for(flags), bytes,
                       [&] { return driver().cuMemHostAlloc(out, bytes, flags); });
}

}  // namespace cudapool
