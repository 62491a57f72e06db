// Stands in for libc10_cuda.so: a cache of segments that behaves, seen from outside, as PyTorch's
// does, with the same settings for its other allocators.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "test/frameworks/c10.hpp"

namespace {

constexpr std::size_t page = 2 << 20;
constexpr c10::Device gpu{1, 0};

struct Segment {
  std::size_t bytes = 0;
  CUmemGenericAllocationHandle handle = 0;
  std::map<char*, std::size_t> tensors;
};

std::mutex lock;
std::map<char*, Segment> segments;
std::size_t live = 0;
std::size_t reserved = 0;

bool is_set(const char* name, const char* part) {
  const char* value = std::getenv(name);
  return value != nullptr && std::string{value}.find(part) != std::string::npos;
}
bool is_uncached() { return is_set("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"); }
bool is_async() { return is_set("PYTORCH_CUDA_ALLOC_CONF", "cudaMallocAsync"); }
bool is_mapped() { return is_set("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"); }

// Mapped memory has no holes: here each tensor has its own.
char* from_cache(std::size_t bytes) {
  for (auto& [start, segment] : segments) {
    if (is_mapped() && (!segment.tensors.empty() || segment.bytes >= bytes + page)) continue;
    char* hole = start;
    for (auto next = segment.tensors.begin();
         next != segment.tensors.end() && next->first < hole + bytes; ++next) {
      hole = next->first + next->second;
    }
    if (hole + bytes > start + segment.bytes) continue;
    segment.tensors[hole] = bytes;
    return hole;
  }
  return nullptr;
}

bool add_segment(std::size_t bytes) {
  Segment segment{(bytes + page - 1) / page * page, 0, {}};
  void* start = nullptr;
  if (is_mapped()) {
    CUmemAllocationProp where{};
    where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    if (cuMemCreate(&segment.handle, segment.bytes, &where, 0) != CUDA_SUCCESS) return false;
    cuMemAddressReserve(reinterpret_cast<CUdeviceptr*>(&start), segment.bytes, 0, 0, 0);
  } else if (cudaMalloc(&start, segment.bytes) != cudaSuccess) {
    return false;
  }
  reserved += segment.bytes;
  segments[static_cast<char*>(start)] = segment;
  return true;
}

void empty_cache() {
  std::erase_if(segments, [](const auto& entry) {
    if (!entry.second.tensors.empty()) return false;
    reserved -= entry.second.bytes;
    return is_mapped() ? cuMemRelease(entry.second.handle) == CUDA_SUCCESS
                       : cudaFree(entry.first) == cudaSuccess;
  });
}

}  // namespace

extern "C" void* make_tensor(std::size_t bytes) {
  cudaSetDevice(0);
  void* own = nullptr;
  if (is_async()) return cudaMallocAsync(&own, bytes, nullptr) == cudaSuccess ? own : nullptr;
  if (is_uncached()) return cudaMalloc(&own, bytes) == cudaSuccess ? own : nullptr;
  const std::lock_guard guard{lock};
  bytes = (bytes + 511) / 512 * 512;
  char* tensor = from_cache(bytes);
  if (tensor == nullptr && (add_segment(bytes) || (empty_cache(), add_segment(bytes))))
    tensor = from_cache(bytes);
  if (tensor == nullptr) {
    c10::reportOutOfMemoryToProfiler(static_cast<std::int64_t>(bytes), live, reserved, gpu);
  } else {
    c10::reportMemoryUsageToProfiler(tensor, static_cast<std::int64_t>(bytes), live += bytes,
                                     reserved, gpu);
  }
  return tensor;
}

extern "C" int free_tensor(char* tensor) {
  if (is_async()) return cudaFreeAsync(tensor, nullptr) == cudaSuccess ? 0 : 1;
  if (is_uncached()) return cudaFree(tensor) == cudaSuccess ? 0 : 1;
  const std::lock_guard guard{lock};
  const std::size_t bytes =
      std::prev(segments.upper_bound(tensor))->second.tensors.extract(tensor).mapped();
  c10::reportMemoryUsageToProfiler(tensor, -static_cast<std::int64_t>(bytes), live -= bytes,
                                   reserved, gpu);
  return 0;
}

extern "C" void empty_whole_cache() {
  const std::lock_guard guard{lock};
  empty_cache();
}

extern "C" void make_host_tensor(std::size_t bytes) {
  c10::reportMemoryUsageToProfiler(&live, static_cast<std::int64_t>(bytes), bytes, 0, {0, -1});
}
