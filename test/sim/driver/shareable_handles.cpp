// Physical memory shared through a descriptor. The file holds its bytes and then a trailer.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "test/sim/driver/memory.hpp"

namespace cudapool::sim {
namespace {

struct Trailer {
  std::array<char, 8> signature = {"cudasim"};
  std::int32_t device = 0;
  std::int32_t on_host = 0;
};

struct stat status_of(int file) {
  struct stat status {};
  require(fstat(file, &status) == 0);
  return status;
}

// Only the parts that were touched.
void copy_contents(const PhysicalMemory& memory, int to) {
  const int from = memory.file->descriptor();
  const auto first = static_cast<off_t>(memory.offset);
  const off_t end = first + static_cast<off_t>(memory.bytes);
  for (off_t next = lseek(from, first, SEEK_DATA); next >= 0 && next < end;
       next = lseek(from, next, SEEK_DATA)) {
    off_t target = next - first;
    const off_t length = std::min(lseek(from, next, SEEK_HOLE), end) - next;
    require(copy_file_range(from, &next, to, &target, length, 0) > 0, CUDA_ERROR_OPERATING_SYSTEM);
  }
}

void move_to_own_file(const std::shared_ptr<PhysicalMemory>& memory) {
  const auto file = std::make_shared<PageFile>();
  const Trailer trailer{.device = memory->device.ordinal, .on_host = memory->on_host ? 1 : 0};
  require(
      pwrite(file->descriptor(), &trailer, sizeof trailer, static_cast<off_t>(memory->bytes)) > 0,
      CUDA_ERROR_OPERATING_SYSTEM);
  copy_contents(*memory, file->descriptor());
  memory->file->discard(memory->offset, memory->bytes);
  memory->file = file;
  memory->offset = 0;
  memory->has_own_file = true;
  for (const auto& [base, allocation] : machine().allocations) {
    if (allocation.physical == memory) memory->map_at(base);
  }
  machine().shared_files[status_of(file->descriptor()).st_ino] = memory;
}

// Another process pays for it.
std::shared_ptr<PhysicalMemory> memory_in(int file, off_t bytes, const Trailer& trailer) {
  Device& device = device_at(trailer.device);
  auto memory = std::make_shared<PhysicalMemory>(device, device.memory, bytes);
  memory->on_host = trailer.on_host != 0;
  memory->has_own_file = true;
  memory->file = std::make_shared<PageFile>(fcntl(file, F_DUPFD_CLOEXEC, 0));
  return memory;
}

}  // namespace

extern "C" {

CUresult cuMemExportToShareableHandle(void* descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return enter(__func__, [&] {
    const auto memory = physical_at(handle);
    require(descriptor != nullptr && flags == 0);
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    require(memory->exportable);
    if (!memory->has_own_file) move_to_own_file(memory);
    const int copy = dup(memory->file->descriptor());
    require(copy >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    *static_cast<int*>(descriptor) = copy;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* descriptor,
                                        CUmemAllocationHandleType type) {
  return enter(__func__, [&] {
    require(handle != nullptr);
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    const auto file = static_cast<int>(address_of(descriptor));
    const struct stat status = status_of(file);
    const off_t bytes = status.st_size - off_t{sizeof(Trailer)};
    Trailer trailer;
    require(bytes > 0 && pread(file, &trailer, sizeof trailer, bytes) == sizeof trailer);
    require(trailer.signature == Trailer().signature);
    auto& known = machine().shared_files[status.st_ino];
    auto memory = known.lock();
    if (!memory) known = memory = memory_in(file, bytes, trailer);
    *handle = add_reference(memory);
  });
}

}  // extern "C"
}  // namespace cudapool::sim
