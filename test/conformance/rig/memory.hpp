// Blocks of each kind, and what they hold.
#pragma once

#include <iosfwd>
#include <vector>

#include "test/conformance/rig/gpu.hpp"

namespace conformance {

enum class Kind { plain, async, pinned };
std::ostream& operator<<(std::ostream& out, Kind kind);

// The bare calls. Async ones are ordered on `stream`.
cudaError_t try_allocate(Kind kind, void** block, std::size_t size, cudaStream_t stream = nullptr);
cudaError_t release(Kind kind, void* block, cudaStream_t stream = nullptr);

// A block that any stream may use at once.
void* allocate(Kind kind, std::size_t size);
void* allocate_on(cudaStream_t stream, std::size_t size);

// Leaves a caching allocator able to serve the next such request without the driver.
void warm_up(Kind kind, std::size_t size);

// Both wait for the default stream only.
void fill(void* block, int byte, std::size_t size);
// The byte that fills the whole range, or -1.
int contents(const void* block, std::size_t size);

std::size_t free_memory();
// As another process would see it: memory that a pool keeps idle is not free.
std::size_t really_free_memory();

inline CUdeviceptr address(const void* block) { return reinterpret_cast<CUdeviceptr>(block); }
inline void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
inline void* inside(void* block, std::size_t offset) { return static_cast<char*>(block) + offset; }

template <class Value>
Value attribute(CUpointer_attribute which, const void* block) {
  Value value{};
  CAPTURE(which);
  SUCCEEDS(cuPointerGetAttribute(&value, which, address(block)));
  return value;
}

// Blocks that are freed, and waited for, at the end of the scope.
class Blocks {
 public:
  Blocks(Kind kind, std::size_t count, std::size_t size);
  ~Blocks();
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  void* operator[](std::size_t index) const { return blocks_[index]; }
  // Gives the blocks different contents, then checks them: overlap and early reuse both show.
  void mark() const;
  void check_marks() const;

 private:
  Blocks(Kind kind, std::size_t size) : kind_(kind), size_(size) {}

  Kind kind_;
  std::size_t size_;
  std::vector<void*> blocks_;
};

// New blocks of this kind are real memory, and apart from each other.
void check_new_blocks_work(Kind kind, std::size_t size);

}  // namespace conformance
