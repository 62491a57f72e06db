// What every case starts from: a live context on GPU 0, a watchdog and ways to check codes.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <future>
#include <utility>

#include "test/catch.hpp"

// A step that the case builds on. Takes runtime and driver calls alike.
#define MUST(call) REQUIRE(static_cast<int>(call) == 0)
// A call that should succeed, and whose failure leaves the rest of the case meaningful.
#define SUCCEEDS(call) CHECK(static_cast<int>(call) == 0)
// A runtime call that should fail with `code`, and leave that as the thread's last error.
#define REFUSED(call, code)              \
  do {                                   \
    CHECK((call) == (code));             \
    CHECK(cudaGetLastError() == (code)); \
  } while (false)

#define GPU_CASE(name, tags) TEST_CASE_METHOD(conformance::Gpu, name, tags)

namespace conformance {

constexpr std::size_t KiB = 1024;
constexpr std::size_t MiB = 1024 * KiB;

// Ends the process, naming the running case, unless it exits or starts another case in time.
void start_watchdog();

// Makes GPU 0's primary context current, and leaves it idle and without an error for the next case.
class Gpu {
 public:
  Gpu();
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
};

// Prints that the running case is skipped, and why, in the form that scripts/test counts.
void skip(const char* reason);

// These skip the running case when they return false.
bool needs_peer_gpus();
bool needs_driver(int version);
bool needs_ipc_and_sync_memops();

// A function that older drivers lack, and that the suite therefore can't link.
void* driver_symbol(const char* name);
template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(driver_symbol(name));
}

// The driver's own function, past any preloaded library. gpu.cpp lists the names.
void* unhooked_symbol(const char* name);

// The caller waits meanwhile, so `work` may use Catch2's assertions.
template <class Work>
void on_another_thread(Work&& work) {
  std::async(std::launch::async, std::forward<Work>(work)).get();
}

}  // namespace conformance
