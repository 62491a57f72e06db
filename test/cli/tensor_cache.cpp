// A stand-in for PyTorch's libc10_cuda.so, which takes memory as PyTorch does and tells of each
// tensor. It shares no code with replay's model, so it can judge that.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

namespace c10 {
struct Device {
  std::int8_t type = 1;
  std::int8_t index = 0;
};
// The preloaded library has these. They are weak so that a bare program can load this one.
[[gnu::weak]] void reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t,
                                               Device);
[[gnu::weak]] void reportOutOfMemoryToProfiler(std::int64_t, std::size_t, std::size_t, Device);
}  // namespace c10

namespace {

using Place = std::uintptr_t;
constexpr std::size_t mib = std::size_t{1} << 20U;

struct Span {
  std::size_t bytes = 0;
  bool small = false;
};

std::map<Place, Span> segments;  // or mapped pages
std::map<Place, Span> tensors;
std::size_t live = 0;
std::size_t reserved = 0;

void must(bool succeeded) {
  if (!succeeded) std::exit(90);
}

bool is_set(const char* name) { return std::getenv(name) != nullptr; }
bool is_expandable() { return is_set("PYTORCH_CUDA_ALLOC_CONF"); }
std::size_t rounded(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

template <typename Visit>
void for_each_hole(Place start, Place end, const Visit& visit) {
  for (auto at = tensors.lower_bound(start); at != tensors.end() && at->first < end; ++at) {
    visit(start, at->first - start);
    start = at->first + at->second.bytes;
  }
  visit(start, end - start);
}

Place in_a_segment(Span& tensor) {
  Place best = 0;
  std::size_t least = SIZE_MAX;
  for (const auto& [start, segment] : segments) {
    if (segment.small != tensor.small) continue;
    for_each_hole(start, start + segment.bytes, [&](Place hole, std::size_t bytes) {
      if (bytes < tensor.bytes || bytes >= least) return;
      best = hole;
      least = bytes;
    });
  }
  if (best != 0 && !tensor.small && least - tensor.bytes <= mib) tensor.bytes = least;
  return best;
}

Place from_segments(Span& tensor) {
  if (const Place place = in_a_segment(tensor)) return place;
  std::size_t bytes = rounded(tensor.bytes, 2 * mib);
  if (!tensor.small && tensor.bytes < 10 * mib) bytes = 20 * mib;
  void* segment = nullptr;
  if (cudaMalloc(&segment, bytes) != cudaSuccess) return 0;
  segments[reinterpret_cast<Place>(segment)] = {bytes, tensor.small};
  reserved += bytes;
  return in_a_segment(tensor);
}

Place from_pages(const Span& tensor) {
  constexpr std::size_t range_bytes = 4000 * mib;
  static std::map<bool, CUdeviceptr> ranges;
  CUdeviceptr& range = ranges[tensor.small];
  if (range == 0) must(cuMemAddressReserve(&range, range_bytes, 0, 0, 0) == CUDA_SUCCESS);
  Place place = 0;
  for_each_hole(range, range + range_bytes, [&](Place hole, std::size_t bytes) {
    if (place == 0 && bytes >= tensor.bytes) place = hole;
  });
  const std::size_t size = tensor.small ? 2 * mib : 20 * mib;
  for (Place page = place - (place - range) % size; page < place + tensor.bytes; page += size) {
    if (segments.contains(page)) continue;
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle handle = 0;
    if (cuMemCreate(&handle, size, &properties, 0) != CUDA_SUCCESS) return 0;
    must(cuMemMap(page, size, 0, handle, 0) == CUDA_SUCCESS &&
         cuMemRelease(handle) == CUDA_SUCCESS);
    segments[page] = {size, tensor.small};
    reserved += size;
  }
  return place;
}

void empty_cache() {
  std::erase_if(segments, [](const auto& entry) {
    const Place start = entry.first;
    const std::size_t bytes = entry.second.bytes;
    if (std::ranges::any_of(tensors, [&](const auto& tensor) {
          return tensor.first < start + bytes && start < tensor.first + tensor.second.bytes;
        })) {
      return false;
    }
    must(is_expandable() ? cuMemUnmap(start, bytes) == CUDA_SUCCESS
                         : cudaFree(reinterpret_cast<void*>(start)) == cudaSuccess);
    reserved -= bytes;
    return true;
  });
}

}  // namespace

// Null if there is no room.
extern "C" void* make_tensor(std::size_t bytes) {
  void* pointer = nullptr;
  if (is_set("PYTORCH_NO_CUDA_MEMORY_CACHING"))
    return cudaMalloc(&pointer, bytes) == cudaSuccess ? pointer : nullptr;
  Span tensor{rounded(bytes, 512), bytes <= mib};
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Place place = is_expandable() ? from_pages(tensor) : from_segments(tensor);
    if (place == 0) {
      empty_cache();
      continue;
    }
    tensors[place] = tensor;
    pointer = reinterpret_cast<void*>(place);
    c10::reportMemoryUsageToProfiler(pointer, static_cast<std::int64_t>(tensor.bytes),
                                     live += tensor.bytes, reserved, {});
    return pointer;
  }
  c10::reportOutOfMemoryToProfiler(static_cast<std::int64_t>(bytes), live, reserved, {});
  return nullptr;
}

extern "C" void free_tensor(void* pointer) {
  if (is_set("PYTORCH_NO_CUDA_MEMORY_CACHING")) return must(cudaFree(pointer) == cudaSuccess);
  const std::size_t bytes = tensors.extract(reinterpret_cast<Place>(pointer)).mapped().bytes;
  c10::reportMemoryUsageToProfiler(pointer, -static_cast<std::int64_t>(bytes), live -= bytes,
                                   reserved, {});
}
