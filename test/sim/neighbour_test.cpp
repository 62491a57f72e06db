// Another process on the simulated card, and what the stand-in NVML says of both.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "test/sim/device_uuid.hpp"
#include "test/sim/nvml/nvml_api.hpp"
#include "test/sim/rig.hpp"

using namespace cudapool::sim;
using namespace cudapool::sim::nvml;

namespace {

// In NVML's spelling.
std::string uuid_text(int ordinal) {
  std::string text = "GPU";
  for (int index = 0; const char byte : device_uuid(ordinal)) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    text += "0123456789abcdef"[static_cast<unsigned char>(byte) / 16];
    text += "0123456789abcdef"[static_cast<unsigned char>(byte) % 16];
    ++index;
  }
  return text;
}

struct SharedCard {
  SharedCard() {
    new_block(4 * mebibyte);
    cudasim_set_neighbour(0, 100 * mebibyte);
  }
  ~SharedCard() {
    cudasim_set_neighbour(0, 0);
    cudaDeviceReset();
    nvmlShutdown();
    unsetenv("CUDASIM_NVML");
  }

  void start(const char* mode) {
    setenv("CUDASIM_NVML", mode, 1);
    REQUIRE(nvmlInit_v2() == success);
    REQUIRE(nvmlDeviceGetHandleByUUID(uuid_text(0).c_str(), &card) == success);
  }
  unsigned list() {
    unsigned count = processes.size();
    REQUIRE(nvmlDeviceGetComputeRunningProcesses_v3(card, &count, processes.data()) == success);
    return count;
  }

  void* card = nullptr;
  std::array<Process, 4> processes{};
};

}  // namespace

TEST_CASE_METHOD(SharedCard, "a neighbour lowers the free memory, by no more than there is") {
  const auto own = cudasim_used_bytes(0);
  std::size_t free_bytes = 0;
  std::size_t total = 0;
  REQUIRE(cudaMemGetInfo(&free_bytes, &total) == cudaSuccess);
  CHECK(free_bytes == total - own - 100 * mebibyte);
  std::thread(cudasim_set_neighbour, 0, total).join();
  REQUIRE(cudaMemGetInfo(&free_bytes, &total) == cudaSuccess);
  CHECK(free_bytes == 0);
  CUdeviceptr block = 0;
  CHECK(cuMemAlloc_v2(&block, 2 * mebibyte) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cudasim_used_bytes(0) == own);
}

TEST_CASE_METHOD(SharedCard, "NVML lists the neighbour, and this process while it has a context") {
  start("");
  REQUIRE(list() == 2);
  CHECK(processes[0].pid != static_cast<unsigned>(getpid()));
  CHECK(processes[0].used_bytes == 100 * mebibyte);
  CHECK(processes[1].pid == static_cast<unsigned>(getpid()));
  CHECK(processes[1].used_bytes == cudasim_used_bytes(0));
  REQUIRE(cudaDeviceReset() == cudaSuccess);
  CHECK(list() == 1);
  cudasim_set_neighbour(0, 0);
  CHECK(list() == 0);
}

TEST_CASE_METHOD(SharedCard, "NVML says how long its list is when there is no room for it") {
  start("");
  unsigned count = GENERATE(0U, 1U);
  Process* room = count == 0 ? nullptr : processes.data();
  CHECK(nvmlDeviceGetComputeRunningProcesses_v2(card, &count, room) == insufficient_size);
  CHECK(count == 2);
  CHECK(nvmlDeviceGetComputeRunningProcesses_v2(card, &count, processes.data()) == success);
}

TEST_CASE_METHOD(SharedCard, "NVML can hide process ids or sizes") {
  SECTION("as in a container") {
    start("host-pids");
    REQUIRE(list() == 2);
    CHECK(processes[1].pid != static_cast<unsigned>(getpid()));
    CHECK(processes[1].used_bytes == cudasim_used_bytes(0));
  }
  SECTION("as under WSL") {
    start("no-sizes");
    REQUIRE(list() == 2);
    CHECK(processes[1].pid == static_cast<unsigned>(getpid()));
    CHECK(processes[1].used_bytes == value_not_available);
  }
}

TEST_CASE_METHOD(SharedCard, "NVML knows only the driver's cards, and only while it is started") {
  CHECK(nvmlDeviceGetHandleByUUID(uuid_text(0).c_str(), &card) == uninitialized);
  start("");
  REQUIRE(nvmlInitWithFlags(0) == success);
  CHECK(nvmlShutdown() == success);
  CHECK(nvmlDeviceGetHandleByUUID(uuid_text(1).c_str(), &card) == not_found);
  CHECK(nvmlShutdown() == success);
  CHECK(nvmlShutdown() == uninitialized);
}
