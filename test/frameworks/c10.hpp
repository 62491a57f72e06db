// The two functions through which PyTorch's allocator reaches its profiler.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  std::int8_t type;
  std::int8_t index;
};

void reportMemoryUsageToProfiler(void* pointer, std::int64_t bytes, std::size_t live,  // NOLINT
                                 std::size_t reserved, Device device);
void reportOutOfMemoryToProfiler(std::int64_t bytes, std::size_t live,
                                 std::size_t reserved,  // NOLINT
                                 Device device);

}  // namespace c10
