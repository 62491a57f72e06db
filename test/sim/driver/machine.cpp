#include "test/sim/driver/machine.hpp"

#include <pthread.h>

#include <atomic>

#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/pool.hpp"

#include "test/sim/cudasim.h"

#pragma weak cudasim_before_call

namespace cudapool::sim {

thread_local constinit Thread this_thread{};

namespace {

std::atomic<Machine*> the_machine;
std::atomic<bool> initialised;
bool forked_after_init = false;
Machine* volatile parents_machine = nullptr;  // Keeps a leak checker in the child quiet.

// The parent's state may be locked or half changed, so the child leaves it alone. Taking the lock
// before the fork could deadlock with the fork handlers of a library that calls the driver.
void leave_parents_machine() {
  parents_machine = the_machine.exchange(nullptr);
  forked_after_init = initialised;
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, leave_parents_machine);
}

[[gnu::destructor]] void write_call_counts() {
  Machine* state = the_machine;
  if (state == nullptr || forked_after_init || state->settings.counts_path.empty()) return;
  const std::lock_guard held(state->lock);
  state->calls.write(state->settings.counts_path);
}

}  // namespace

Device::Device(int number, Space& space)
    : ordinal(number), card(space), graph_addresses(4 * memory.capacity()), graph_memory(memory) {}

Machine::Machine() {
  for (int ordinal = 0; ordinal < settings.devices; ++ordinal) {
    Budget& card = cards.emplace_back(settings.memory).budget();
    if (!settings.shared_path.empty()) card.share(settings.shared_path + std::to_string(ordinal));
  }
}

Machine& machine() {
  Machine* state = the_machine;
  if (state != nullptr) return *state;
  auto fresh = std::make_unique<Machine>();
  return the_machine.compare_exchange_strong(state, fresh.get()) ? *fresh.release() : *state;
}

Device& device_at(CUdevice ordinal) {
  require(static_cast<std::size_t>(ordinal) < machine().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return machine().devices[ordinal];
}

std::shared_ptr<Region> lease_addresses(std::uint64_t bytes) {
  auto& leases = machine().leases;
  for (Space& lease : leases) {
    if (lease.budget().used_bytes() == 0 && lease.budget().capacity() >= bytes) {
      return lease.take(bytes);
    }
  }
  try {
    return leases.emplace_back(bytes, Space::Spare::none).take(bytes);
  } catch (const Refusal&) {
    leases.pop_back();
    throw;
  }
}

CUresult run_call(const char* symbol, Needs needs, CUresult (*body)(void*), void* state) {
  const bool per_thread = std::exchange(this_thread.entering_per_thread_form, false);
  if (this_thread.in_host_function) return CUDA_ERROR_NOT_PERMITTED;
  if (cudasim_before_call != nullptr) cudasim_before_call(symbol);
  this_thread.in_per_thread_form = per_thread;
  Machine& sim = machine();
  const std::lock_guard held(sim.lock);
  if (this_thread.id == 0) this_thread.id = sim.next_id();
  if (const CUresult verdict = sim.calls.admit(symbol, sim.settings.driver_version)) return verdict;
  if (needs == Needs::init && sim.devices.empty()) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    return body(state);
  } catch (const Refusal& refusal) {
    return refusal.code;
  }
}

extern "C" CUresult cuInit(unsigned flags) {
  const auto start = [&] {
    Machine& sim = machine();
    require(!forked_after_init, CUDA_ERROR_NOT_INITIALIZED);
    require(flags == 0 && sim.settings.valid);
    require(sim.settings.devices > 0, CUDA_ERROR_NO_DEVICE);
    if (initialised.exchange(true)) return;
    for (int ordinal = 0; ordinal < sim.settings.devices; ++ordinal) {
      Device& device = sim.devices.emplace_back(ordinal, sim.cards[ordinal]);
      const auto primary = create_context(device);
      primary->active = false;
      device.primary = primary->handle;
      device.default_pool = device.current_pool = create_pool(device, device.memory);
    }
  };
  return enter(__func__, start, Needs::nothing);
}

}  // namespace cudapool::sim
