#include "shim/observe/symbols_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "allocator/base/bytes.hpp"

extern "C" {
void* __real_mmap(void* address, std::size_t bytes, int access, int flags, int file, off_t offset);
int __real_munmap(void* address, std::size_t bytes);
}

namespace cudapool {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local SymbolsMemory* symbols_memory = nullptr;

}  // namespace

SymbolsMemory::~SymbolsMemory() {
  for (const std::span<char> mapping : mappings_) __real_munmap(mapping.data(), mapping.size());
}

SymbolsMemory::Use::Use(SymbolsMemory& memory) noexcept { symbols_memory = &memory; }

SymbolsMemory::Use::~Use() { symbols_memory = nullptr; }

bool SymbolsMemory::is_in_use() noexcept { return symbols_memory != nullptr; }

void* SymbolsMemory::map(std::size_t bytes, int file, off_t offset) noexcept try {
  // A program that generates modules may write over one at any moment after unloading it. The
  // tables of a large library would take too much RAM to copy.
  constexpr Bytes largest_copy = 16_MiB;
  const bool is_mapped = file >= 0 && bytes > largest_copy;
  std::span<char>& mapping = mappings_.emplace_back();
  void* start = is_mapped ? __real_mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, offset)
                          : __real_mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    mappings_.pop_back();
    return start;
  }
  mapping = {static_cast<char*>(start), bytes};
  maps_a_file_ = maps_a_file_ || is_mapped;
  return file < 0 || is_mapped || pread(file, start, bytes, offset) > 0 ? start : MAP_FAILED;
} catch (const std::bad_alloc&) {
  return MAP_FAILED;
}

}  // namespace cudapool

extern "C" void* __wrap_mmap(void* address, std::size_t bytes, int access, int flags, int file,
                             off_t offset) {
  cudapool::SymbolsMemory* memory = cudapool::symbols_memory;
  return memory != nullptr ? memory->map(bytes, file, offset)
                           : __real_mmap(address, bytes, access, flags, file, offset);
}

// The pages go and the addresses stay, so that nothing else lies there when all is unmapped.
extern "C" int __wrap_munmap(void* address, std::size_t bytes) {
  if (!cudapool::SymbolsMemory::is_in_use()) return __real_munmap(address, bytes);
  madvise(address, bytes, MADV_DONTNEED);
  return 0;
}
