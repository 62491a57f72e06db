// The memory of one module's symbols. libbacktrace can't free a state, and the kernel allows a
// process some 65,000 mappings. So the linker sends its mmap and munmap here, to be undone later.
#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

namespace cudapool {

class SymbolsMemory {
 public:
  SymbolsMemory() = default;
  SymbolsMemory(const SymbolsMemory&) = delete;
  SymbolsMemory& operator=(const SymbolsMemory&) = delete;
  ~SymbolsMemory();

  // While one lives, all that this library maps on this thread belongs to `memory`.
  struct Use {
    explicit Use(SymbolsMemory& memory) noexcept;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();
  };
  static bool is_in_use() noexcept;

  // As mmap. `file` is -1 for new memory.
  void* map(std::size_t bytes, int file, off_t offset) noexcept;
  // If so, reading the symbols raises SIGBUS once that file has been cut short.
  [[nodiscard]] bool maps_a_file() const { return maps_a_file_; }

 private:
  std::vector<std::span<char>> mappings_;
  bool maps_a_file_ = false;
};

}  // namespace cudapool
