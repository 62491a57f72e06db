#include "shim/observe/trace_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include "shim/platform/own_stack.hpp"
#include "shim/platform/standard_error.hpp"

namespace cudapool {
namespace {

using trace_format::segment_bytes;

constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, which older headers lack

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

}  // namespace

TraceFile::~TraceFile() { unmap(); }

void TraceFile::unmap() noexcept {
  if (mapped_ != nullptr) munmap(std::exchange(mapped_, nullptr), segment_bytes);
}

// A store into a page that the disk has no room for raises SIGBUS. So the whole segment is first
// written with a call, and then made writable with another; both can fail politely.
void TraceFile::map(std::uint64_t slot, std::string_view header) {
  if (blank_.empty()) {
    if (file_.is_stream()) throw std::runtime_error("it is not a regular file");
    file_.replace(header);
    blank_.resize(segment_bytes);
  }
  header.copy(blank_.data(), header.size());
  const int file = file_.descriptor();
  const auto offset = static_cast<off_t>(slot * segment_bytes);
  require(lseek(file, offset, SEEK_SET) == offset && write_whole(file, blank_));
  void* segment = mmap(nullptr, segment_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  require(segment != MAP_FAILED);
  mapped_ = static_cast<char*>(segment);
  if (madvise(segment, segment_bytes, populate_for_writing) != 0 && errno == EFAULT) {
    throw std::system_error(ENOSPC, std::generic_category());
  }
}

char* TraceFile::renew(std::uint64_t slot, std::string_view header) noexcept {
  on_own_stack([&] {
    const QuietWrites quiet;
    unmap();
    try {
      try {
        return map(slot, header);
      } catch (const std::runtime_error& error) {
        say("CUDAPOOL_TRACE: cannot write " + file_.path() + ": " + error.what() +
            "; the trace stops here");
      }
    } catch (const std::bad_alloc&) {
      say("CUDAPOOL_TRACE: the host is out of memory; the trace stops here");
    }
    unmap();
  });
  return mapped_;
}

}  // namespace cudapool
