// Who holds a card's memory: this process, or a pretended other one.
#include "test/sim/cudasim.h"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

extern "C" {

void cudasim_set_neighbour(int device, uint64_t bytes) {
  Machine& sim = machine();
  const std::lock_guard held(sim.lock);
  if (device >= 0 && device < sim.settings.devices) sim.cards[device].budget().set_neighbour(bytes);
}

int cudasim_card_use(int device, struct cudasim_use* use) {
  Machine& sim = machine();
  const std::lock_guard held(sim.lock);
  if (device < 0 || device >= sim.settings.devices) return 0;
  const Budget& card = sim.cards[device].budget();
  *use = {.own_bytes = card.used_bytes(),
          .neighbour_bytes = card.neighbour_bytes(),
          .contexts = 0,
          .neighbour_pid = card.neighbour_pid()};
  for (const auto& [handle, context] : sim.contexts.all()) {
    if (context->active && context->device.ordinal == device) ++use->contexts;
  }
  if (use->contexts != 0) use->own_bytes -= device_at(device).managed_pages.bytes();
  return 1;
}

}  // extern "C"
}  // namespace cudapool::sim
