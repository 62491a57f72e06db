// The whole state of the simulated driver, behind one lock, and the way into it.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "test/sim/driver/calls.hpp"
#include "test/sim/driver/handles.hpp"
#include "test/sim/driver/objects.hpp"
#include "test/sim/driver/settings.hpp"

namespace cudapool::sim {

// Trivially destructible, so that it serves calls from any destructor.
struct Thread {
  std::uint64_t id;
  std::array<CUcontext, 64> contexts;
  std::size_t depth;
  CUstreamCaptureMode capture_mode;
  unsigned polls;
  bool in_host_function;
  bool entering_per_thread_form;
  bool in_per_thread_form;
};
extern thread_local constinit Thread this_thread;

struct Machine {
  Machine();

  std::uint64_t next_id() { return ++last_id; }

  std::mutex lock;
  std::condition_variable_any host_function_ended;
  const Settings settings = read_settings();
  Calls calls;
  std::uint64_t last_id = 0;

  std::deque<Space> cards;
  std::deque<Device> devices;  // Empty before cuInit.
  Space pinned{std::uint64_t{64} << 30};
  Space managed{2 * settings.memory};
  Space foreign{4 * settings.memory};  // Imported memory and reserved addresses.
  std::deque<Space> leases;            // Each is one long range, for a pool or a reservation.
  std::shared_ptr<PageFile> page_file;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<CUdeviceptr, Reservation> reservations;

  Handles<CUcontext, Context, CUDA_ERROR_INVALID_CONTEXT> contexts;
  Handles<CUstream, Stream> streams;
  Handles<CUevent, Event> events;
  Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE> graphs;
  Handles<CUgraphExec, Graph, CUDA_ERROR_INVALID_VALUE> executables;
  Handles<CUmemoryPool, Pool, CUDA_ERROR_INVALID_VALUE> pools;
  Handles<void*, Resource> resources;
  Handles<CUlibrary, Library> libraries;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<PhysicalMemory>> physical;
  std::map<std::uint64_t, std::weak_ptr<PhysicalMemory>> shared_files;  // By inode.
  std::vector<std::shared_ptr<Capture>> captures;
  std::set<Kernel> kernels;  // A function's handle is the address of its entry.
};

// Made at first use and never destroyed.
Machine& machine();

enum class Needs { nothing, init };

CUresult run_call(const char* symbol, Needs needs, CUresult (*body)(void*), void* state);

// Counts the call, takes the lock and runs `body`, which returns a code, or nothing, or refuses.
template <class Body>
CUresult enter(const char* symbol, Body body, Needs needs = Needs::init) {
  const auto run = [](void* state) {
    if constexpr (std::is_void_v<decltype(body())>) {
      (*static_cast<Body*>(state))();
      return CUDA_SUCCESS;
    } else {
      return (*static_cast<Body*>(state))();
    }
  };
  return run_call(symbol, needs, run, &body);
}

Device& device_at(CUdevice ordinal);
// A range that may be longer than any card.
std::shared_ptr<Region> lease_addresses(std::uint64_t bytes);

}  // namespace cudapool::sim
