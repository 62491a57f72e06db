#include "test/sim/driver/physical.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "test/sim/driver/space.hpp"

namespace cudapool::sim {

PageFile::PageFile() : PageFile(memfd_create("cudasim-pages", MFD_CLOEXEC)) {}

PageFile::PageFile(int descriptor) : descriptor_(descriptor) {
  require(descriptor_ >= 0, CUDA_ERROR_OPERATING_SYSTEM);
}

PageFile::~PageFile() { close(descriptor_); }

std::uint64_t PageFile::extend(std::uint64_t bytes) {
  require(ftruncate(descriptor_, static_cast<off_t>(length_ + bytes)) == 0,
          CUDA_ERROR_OPERATING_SYSTEM);
  return std::exchange(length_, length_ + bytes);
}

void PageFile::discard(std::uint64_t offset, std::uint64_t bytes) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

PhysicalMemory::~PhysicalMemory() {
  if (file && !has_own_file) file->discard(offset, bytes);
}

void PhysicalMemory::map_at(CUdeviceptr address) const {
  require(map_file(address, bytes, file->descriptor(), offset), CUDA_ERROR_OPERATING_SYSTEM);
}

}  // namespace cudapool::sim
