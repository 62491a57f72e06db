// PyTorch's cache tells its profiler of every tensor through two functions of libc10, whether or
// not a profiler is on. These take their place, and pass each call on.
#include <link.h>

#include "shim/platform/dynamic_section.hpp"
#include "shim/serve/tensors.hpp"

#define CUDAPOOL_REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define CUDAPOOL_REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

namespace cudapool {

// c10::Device
struct TorchDevice {
  std::int8_t type;
  std::int8_t index;

  [[nodiscard]] bool is_cuda() const { return type == 1; }
};

[[gnu::visibility("default")]] void report_usage(void* pointer, std::int64_t bytes,
                                                 std::size_t live, std::size_t reserved,
                                                 TorchDevice device) asm(CUDAPOOL_REPORT_USAGE);
[[gnu::visibility("default")]] void report_failure(std::int64_t bytes, std::size_t live,
                                                   std::size_t reserved,
                                                   TorchDevice device) asm(CUDAPOOL_REPORT_FAILURE);

namespace {

// Python loads libc10 where RTLD_NEXT doesn't look. Null if no later module has the function.
[[gnu::noinline]] void* find_after(const void* own, const char* name) {
  bool is_past_own = false;
  void* next = nullptr;
  any_module([&](const dl_phdr_info& module) {
    void* found = export_of(module, name);
    if (is_past_own) next = found;
    is_past_own = is_past_own || found == own;
    return next != nullptr;
  });
  return next;
}

template <auto own>
decltype(own) next_after(const char* name) {
  static constinit std::atomic<void*> next{nullptr};
  if (next.load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    next.store(find_after(reinterpret_cast<const void*>(own), name));
  }
  return reinterpret_cast<decltype(own)>(next.load(std::memory_order_relaxed));
}

}  // namespace

[[gnu::hot]] void report_usage(void* pointer, std::int64_t bytes, std::size_t live,
                               std::size_t reserved, TorchDevice device) {
  if (device.is_cuda()) tensor_from_cache(device.index, to_address(pointer), bytes, reserved);
  if (auto* next = next_after<&report_usage>(CUDAPOOL_REPORT_USAGE))
    next(pointer, bytes, live, reserved, device);
}

void report_failure(std::int64_t bytes, std::size_t live, std::size_t reserved,
                    TorchDevice device) {
  if (device.is_cuda()) no_room_for_tensor(device.index, bytes, reserved);
  if (auto* next = next_after<&report_failure>(CUDAPOOL_REPORT_FAILURE))
    next(bytes, live, reserved, device);
}

}  // namespace cudapool
