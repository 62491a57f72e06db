#include "shim/hooks/ipc.hpp"

#include <cstring>

#include "shim/hooks/contexts.hpp"
#include "shim/serve/refusals.hpp"
#include "shim/serve/serve.hpp"

namespace cudapool {
namespace {

// The driver's handle names a chunk, and holds the size and offset that an importer is to see.
// That layout is not documented, so it is checked against each handle.
constexpr std::size_t size_field = 16;
constexpr std::size_t offset_field = 28;

bool narrow_handle(CUipcMemHandle& handle, Bytes chunk_bytes, Bytes offset, Bytes size) {
  std::uint64_t old_size = 0;
  std::uint32_t old_offset = 0;
  std::memcpy(&old_size, handle.reserved + size_field, sizeof old_size);
  std::memcpy(&old_offset, handle.reserved + offset_field, sizeof old_offset);
  // Left as it is, a handle gives the right bytes for a block at the start of its chunk.
  if (old_size != chunk_bytes || old_offset != 0) return offset == 0;
  if (offset > std::numeric_limits<std::uint32_t>::max()) return false;
  const auto new_offset = static_cast<std::uint32_t>(offset);
  std::memcpy(handle.reserved + size_field, &size, sizeof size);
  std::memcpy(handle.reserved + offset_field, &new_offset, sizeof new_offset);
  return true;
}

}  // namespace

CUresult ipc_get_mem_handle(CUipcMemHandle* handle, CUdeviceptr pointer) noexcept {
  Process* process = Process::running();
  const Source* source = nullptr;
  bool in_pages = false;
  Address origin{};
  Bytes chunk_bytes = 0;
  Bytes offset = 0;
  Bytes size = 0;
  const auto read = [&](Block& block, const Source& owner) {
    if (!owner.traits().context_private) return;
    in_pages = block.chunk->is_range();
    block.exported = !in_pages && !owner.is_spill();
    source = &owner;
    origin = block.chunk->origin;
    chunk_bytes = block.chunk->footprint;
    offset = block.address() - origin;
    size = block.record.requested;
  };
  const Found found = process != nullptr && handle != nullptr
                          ? process->allocator().inspect(Address{pointer}, read)
                          : Found::foreign;
  if (source == nullptr) {
    return driver().cuIpcGetMemHandle(handle, found == Found::invalid ? bad_pointer : pointer);
  }

  if (source->is_spill()) return refuse_on_spill("cudaIpcGetMemHandle");
  if (in_pages) return refuse_on_pages("cudaIpcGetMemHandle");
  process->note_export();
  CUipcMemHandle own = *handle;
  if (const CUresult result = driver().cuIpcGetMemHandle(&own, raw(origin));
      result != CUDA_SUCCESS) {
    return result;
  }
  if (!narrow_handle(own, chunk_bytes, offset, size)) {
    say("cudaIpcGetMemHandle failed: this driver's handle can't describe a pooled block at that "
        "offset. Run with CUDAPOOL_POOLS=async,pinned, or with CUDAPOOL_SIZE under 4G if it is "
        "set.");
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  process->finish_clearing();
  complete_fences(*process, Context::of(*source));
  *handle = own;
  return CUDA_SUCCESS;
}

}  // namespace cudapool
