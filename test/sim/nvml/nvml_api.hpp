// The part of NVML's interface that the stand-in has. The toolkit's headers may lack nvml.h.
#pragma once

namespace cudapool::sim::nvml {

enum Result : int {
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_found = 6,
  insufficient_size = 7,
  unknown = 999,
};

constexpr unsigned long long value_not_available = ~0ULL;

// nvmlProcessInfo_t, which both versions of the list take.
struct Process {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance = ~0U;  // Without MIG both have every bit set.
  unsigned compute_instance = ~0U;
};
static_assert(sizeof(Process) == 24);

extern "C" {
Result nvmlInit_v2();
Result nvmlInitWithFlags(unsigned flags);
Result nvmlShutdown();
Result nvmlDeviceGetHandleByUUID(const char* uuid, void** device);
Result nvmlDeviceGetComputeRunningProcesses_v2(void* device, unsigned* count, Process* processes);
Result nvmlDeviceGetComputeRunningProcesses_v3(void* device, unsigned* count, Process* processes);
}

}  // namespace cudapool::sim::nvml
