// Device memory shared between processes. The importer maps the exporter's file through /proc.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/memory.hpp"

namespace cudapool::sim {
namespace {

// The size and the offset lie where the real driver has them. As there, a small block that is made
// again in the same place has the same handle.
struct IpcHandle {
  std::int32_t process;
  std::int32_t file;
  std::uint64_t inode;
  std::uint64_t bytes;
  std::uint32_t unused;
  std::uint32_t offset;
  std::array<std::uint64_t, 4> padding;
};
static_assert(offsetof(IpcHandle, bytes) == 16 && offsetof(IpcHandle, offset) == 28);

Allocation* already_open(const IpcHandle& wanted, const Context& context) {
  for (auto& [base, allocation] : machine().allocations) {
    if (allocation.kind != Kind::imported || allocation.context.get() != &context) continue;
    const auto open = std::bit_cast<IpcHandle>(allocation.opened_from);
    if (open.inode == wanted.inode && open.offset == wanted.offset) return &allocation;
  }
  return nullptr;
}

std::shared_ptr<Region> map_exported(const IpcHandle& handle) {
  const std::string path =
      "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  struct stat status {};
  require(stat(path.c_str(), &status) == 0 && status.st_ino == handle.inode);
  const auto file_bytes = static_cast<std::uint64_t>(status.st_size);
  require(handle.offset < file_bytes && handle.bytes - 1 < file_bytes - handle.offset);
  const std::uint64_t lead = handle.offset % page_bytes;
  auto region = machine().foreign.take(round_up(lead + handle.bytes, page_bytes));
  require(region != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const std::unique_ptr<const int, void (*)(const int*)> closer(&file,
                                                                [](const int* f) { close(*f); });
  region->map(file, handle.offset - lead);
  return region;
}

void open_exported(CUdeviceptr* address, const CUipcMemHandle& opaque, unsigned flags) {
  const auto context = working_context()->root().shared_from_this();
  const auto handle = std::bit_cast<IpcHandle>(opaque);
  require(address != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  require(handle.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  Allocation* allocation = already_open(handle, *context);
  if (allocation == nullptr) {
    const auto region = map_exported(handle);
    allocation = &add_allocation({.kind = Kind::imported,
                                  .base = region->address() + handle.offset % page_bytes,
                                  .bytes = handle.bytes,
                                  .device = &context->device,
                                  .region = region,
                                  .context = context,
                                  .opened_from = opaque});
  }
  require(std::memcmp(&allocation->opened_from, &opaque, sizeof opaque) == 0,
          CUDA_ERROR_ALREADY_MAPPED);
  ++allocation->times_opened;
  *address = allocation->base;
}

}  // namespace

extern "C" {

// An interior pointer silently gives the handle of its allocation's base.
CUresult cuIpcGetMemHandle(CUipcMemHandle* opaque, CUdeviceptr address) {
  return enter(__func__, [&] {
    const Allocation& allocation = out(allocation_holding(address));
    require(opaque != nullptr && allocation.kind == Kind::device);
    IpcHandle handle{};
    handle.process = getpid();
    handle.file = allocation.region->share();
    struct stat status {};
    require(fstat(handle.file, &status) == 0, CUDA_ERROR_OPERATING_SYSTEM);
    handle.inode = status.st_ino;
    handle.bytes = allocation.bytes;
    handle.offset = static_cast<std::uint32_t>(allocation.base % page_bytes);
    *opaque = std::bit_cast<CUipcMemHandle>(handle);
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return enter(__func__, [&] { open_exported(address, handle, flags); });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return enter(__func__, [&] { open_exported(address, handle, flags); });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return enter(__func__, [&] {
    Allocation& allocation = allocation_starting_at(address);
    require(allocation.kind == Kind::imported);
    if (--allocation.times_opened == 0) finish_all(*remove_allocation(address).context);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
