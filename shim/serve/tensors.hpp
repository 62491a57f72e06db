// What an adapter tells of its framework's tensors. These are called with its allocator locked, so
// none may wait for the GIL.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

// From the cache, which holds `reserved` on that GPU. A free has a negative size.
void tensor_from_cache(Adapter& adapter, CUdevice ordinal, Address address, std::int64_t bytes,
                       Bytes reserved) noexcept;
void no_room_for_tensor(Adapter& adapter, CUdevice ordinal, Bytes bytes, Bytes reserved) noexcept;

// With its cache off, or its async backend, each tensor is a block of its own on the current GPU.
void tensor_from_cuda(Adapter& adapter, Address address, Bytes bytes) noexcept;
// Before the block goes back.
void end_tensor_from_cuda(Address address) noexcept;

// A cache has freed a segment. It tells of its own size only with its next tensor.
void cache_shrank(Process& process, const Source& segments, Bytes bytes) noexcept;

}  // namespace cudapool
