// The driver refuses a copy or a memset that leaves its allocation, and to the driver a whole chunk
// is one. These check against the program's block. Each is false, and has told of the call, if the
// driver would have refused it.
#pragma once

#include <tuple>

#include "shim/hooks/code.hpp"

namespace cudapool::bounds {

// The driver takes an address that it doesn't know for pageable memory, unless the call says that
// it is a device's.
enum class Said : bool { anywhere, on_device };

bool holds(CUdeviceptr start, Bytes bytes, Said said = Said::on_device) noexcept;
inline bool holds(const void* start, Bytes bytes) noexcept {
  return holds(raw(to_address(start)), bytes, Said::anywhere);
}
bool holds_rows(CUdeviceptr start, Bytes pitch, Bytes element, Bytes width, Bytes rows) noexcept;

bool holds(const CUDA_MEMCPY2D& copy) noexcept;
bool holds(const CUDA_MEMCPY3D& copy) noexcept;
bool holds(const CUDA_MEMCPY3D_PEER& copy) noexcept;
bool holds(const CUDA_MEMCPY3D_BATCH_OP& copy) noexcept;
bool holds(const api::FabricCopy& copy) noexcept;
bool holds(const CUDA_MEMSET_NODE_PARAMS& set) noexcept;
bool holds(const CUstreamBatchMemOpParams& operation) noexcept;
bool holds(const CUDA_BATCH_MEM_OP_NODE_PARAMS& node) noexcept;
bool holds(const CUgraphNodeParams& node) noexcept;

// The handle is explicit.
bool is_captured(CUstream stream) noexcept;

// A batch's call may have a place for the index of the entry that failed.
template <typename Holds>
bool holds_each(std::size_t count, const Holds& holds_entry, std::size_t* failed = nullptr) {
  for (std::size_t index = 0; index < count; ++index) {
    if (holds_entry(index)) continue;
    if (failed != nullptr) *failed = index;
    return false;
  }
  return true;
}

template <typename Next>
std::size_t* place_for_failure([[maybe_unused]] Next next) {
  if constexpr (std::is_same_v<Next, std::size_t*>) return next;
  return nullptr;
}

// The checks that the table of calls names. Each takes the call's arguments.

inline constexpr auto copy = [](auto to, auto from, Bytes bytes, auto...) {
  return holds(to, bytes) && holds(from, bytes);
};
inline constexpr auto unified_copy = [](CUdeviceptr to, CUdeviceptr from, Bytes bytes, auto...) {
  return holds(to, bytes, Said::anywhere) && holds(from, bytes, Said::anywhere);
};
inline constexpr auto peer_copy = [](CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext,
                                     Bytes bytes, auto...) { return copy(to, from, bytes); };
inline constexpr auto copy_to_array = [](CUarray, Bytes, auto from, Bytes bytes, auto...) {
  return holds(from, bytes);
};
inline constexpr auto copy_from_array = [](auto to, CUarray, Bytes, Bytes bytes, auto...) {
  return holds(to, bytes);
};
inline constexpr auto described = [](const auto* description, auto...) {
  return description == nullptr || holds(*description);
};
inline constexpr auto copy_batch = [](const CUdeviceptr* to, const CUdeviceptr* from,
                                      const std::size_t* sizes, std::size_t count, auto, auto, auto,
                                      auto next, auto...) {
  const auto entry = [&](std::size_t at) { return unified_copy(to[at], from[at], sizes[at]); };
  return to == nullptr || from == nullptr || sizes == nullptr ||
         holds_each(count, entry, place_for_failure(next));
};
inline constexpr auto described_batch = [](std::size_t count, const auto* entries, auto next,
                                           auto...) {
  const auto entry = [&](std::size_t at) { return holds(entries[at]); };
  return entries == nullptr || holds_each(count, entry, place_for_failure(next));
};
inline constexpr auto set_row = [](CUdeviceptr to, auto value, std::size_t count, auto...) {
  return holds_rows(to, 0, sizeof value, count, 1);
};
inline constexpr auto set_rows = [](CUdeviceptr to, Bytes pitch, auto value, std::size_t width,
                                    std::size_t rows, auto...) {
  return holds_rows(to, pitch, sizeof value, width, rows);
};
template <const auto& check>
inline constexpr bool is_for_memsets =
    is_among<decltype(&check), decltype(&set_row), decltype(&set_rows)>;
inline constexpr auto word = [](CUstream, CUdeviceptr address, auto value, unsigned) {
  return holds(address, sizeof value);
};
inline constexpr auto word_batch = [](CUstream, unsigned count, const auto* entries,
                                      unsigned flags) {
  return described_batch(count, entries, flags);
};

}  // namespace cudapool::bounds
