#include "shim/process/circumstances.hpp"

#include "shim/driver/free_waits.hpp"
#include "shim/process/process.hpp"

namespace cudapool {

Circumstances circumstances_of(Process& process) {
  Circumstances known;
  for (Device& device : process.allocator().devices()) {
    if (device.budget().has_pooled.load())
      known.room[device.ordinal()] = device.budget().capacity();
  }
  const Budget& host = process.allocator().host_budget();
  known.host_bytes = host.total();
  known.pinned_cache_bytes = host.cache_allowance();
  known.captures_graphs = process.timeline().has_captured();
  const auto is_shared = [](const Context& context) { return context.has_peers(); };
  known.can_fence = driver().cuCtxRecordEvent && !process.contexts().peers_unknown() &&
                    process.contexts().find_if(is_shared) == nullptr;
  known.waits = free_waits.sum();
  known.async_streams = process.streams().most_at_once();
  known.managed_frees_on_card = process.managed_frees_on_card();
  known.can_pool = process.can_pool();
  known.can_use_pages = !process.has_exported();
  process.contexts().for_each_gpu(
      [&](Gpu& gpu) { known.can_use_pages = known.can_use_pages && gpu.can_map_pages(); });
  return known;
}

}  // namespace cudapool
