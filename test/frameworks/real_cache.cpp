// Gives PyTorch's own libc10_cuda the functions through which the tests drive its stand-in.
#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include <algorithm>
#include <memory>
#include <mutex>

// libtorch_cuda tells libc10_cuda through this how to find a context. No header declares it.
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*answer)(DeviceIndex));
}

namespace {

namespace cache = c10::cuda::CUDACachingAllocator;

std::size_t reports = 0;
std::size_t failures = 0;
std::size_t peak = 0;

struct Profiler final : c10::MemoryReportingInfoBase {
  void reportMemoryUsage(void*, std::int64_t, std::size_t live, std::size_t,
                         c10::Device device) override {
    ++reports;
    if (device.is_cuda()) peak = std::max(peak, live);
  }
  void reportOutOfMemory(std::int64_t, std::size_t, std::size_t, c10::Device) override {
    ++failures;
  }
  bool memoryProfilingEnabled() const override { return true; }
};

void start_cache() {
  c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex device) { return device == 0; });
  cache::init(c10::cuda::device_count());
}

// PyTorch keeps a profiler for each thread.
void prepare_thread() {
  static std::once_flag started;
  std::call_once(started, start_cache);
  if (c10::ThreadLocalDebugInfo::get(c10::DebugInfoKind::PROFILER_STATE) != nullptr) return;
  cudaSetDevice(0);
  c10::ThreadLocalDebugInfo::_push(c10::DebugInfoKind::PROFILER_STATE,
                                   std::make_shared<Profiler>());
}

}  // namespace

extern "C" {

void* make_tensor(std::size_t bytes) {
  prepare_thread();
  try {
    return new c10::DataPtr{cache::get()->allocate(bytes)};
  } catch (const c10::OutOfMemoryError&) {
    return nullptr;
  } catch (const c10::AcceleratorError&) {
    // With its cache off, PyTorch passes on the runtime's own error.
    return nullptr;
  }
}

int free_tensor(void* tensor) {
  delete static_cast<c10::DataPtr*>(tensor);
  return 0;
}

void empty_whole_cache() { cache::emptyCache(); }

void make_host_tensor(std::size_t bytes) { c10::GetCPUAllocator()->allocate(bytes); }

std::size_t profiled_reports() { return reports; }
std::size_t profiled_failures() { return failures; }
std::size_t profiled_peak() { return peak; }

// libc10_cuda can't be loaded without this call, which the simulated runtime lacks. It makes the
// call only while it captures a graph.
cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t, cudaGraphNode_t*, cudaGraphEdgeData*,
                                         std::size_t*) {
  return cudaErrorNotSupported;
}
}
