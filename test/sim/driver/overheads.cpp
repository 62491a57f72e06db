#include "test/sim/driver/overheads.hpp"

#include "test/sim/driver/pool.hpp"

namespace cudapool::sim {

void take_context_overhead(Context& context) {
  if (machine().settings.overheads) resize_or_refuse(context.own_memory, context_bytes);
}

Share take_overhead(Device& device, std::uint64_t bytes) {
  if (!machine().settings.overheads) return nullptr;
  Share share;
  reclaim_or_refuse(device.memory, [&] {
    share = device.small_objects.take(bytes);
    return share != nullptr;
  });
  return share;
}

void evict_managed_memory(const Budget& card) {
  for (const auto& [base, allocation] : machine().allocations) {
    if (!allocation.residence) continue;
    std::erase_if(*allocation.residence,
                  [&](const auto& page) { return &page.second.device->memory == &card; });
  }
}

}  // namespace cudapool::sim
