#include "test/conformance/rig/memory.hpp"

#include <cstring>
#include <ostream>

namespace conformance {

std::ostream& operator<<(std::ostream& out, Kind kind) {
  if (kind == Kind::plain) return out << "plain";
  return out << (kind == Kind::async ? "async" : "pinned");
}

cudaError_t try_allocate(Kind kind, void** block, std::size_t size, cudaStream_t stream) {
  if (kind == Kind::plain) return cudaMalloc(block, size);
  return kind == Kind::async ? cudaMallocAsync(block, size, stream) : cudaMallocHost(block, size);
}

cudaError_t release(Kind kind, void* block, cudaStream_t stream) {
  if (kind == Kind::plain) return cudaFree(block);
  return kind == Kind::async ? cudaFreeAsync(block, stream) : cudaFreeHost(block);
}

void* allocate(Kind kind, std::size_t size) {
  CAPTURE(kind, size);
  void* block = nullptr;
  MUST(try_allocate(kind, &block, size));
  if (kind == Kind::async) MUST(cudaStreamSynchronize(nullptr));
  return block;
}

void* allocate_on(cudaStream_t stream, std::size_t size) {
  void* block = nullptr;
  MUST(cudaMallocAsync(&block, size, stream));
  return block;
}

void warm_up(Kind kind, std::size_t size) { const Blocks blocks(kind, 2, size); }

void fill(void* block, int byte, std::size_t size) {
  MUST(cudaMemsetAsync(block, byte, size, nullptr));
  MUST(cudaStreamSynchronize(nullptr));
}

int contents(const void* block, std::size_t size) {
  std::vector<unsigned char> copy(size);
  MUST(cudaMemcpy(copy.data(), block, size, cudaMemcpyDefault));
  return std::memcmp(copy.data(), copy.data() + 1, size - 1) == 0 ? copy[0] : -1;
}

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  MUST(cudaMemGetInfo(&free, &total));
  REQUIRE(free <= total);
  return free;
}

std::size_t really_free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  MUST(
      reinterpret_cast<decltype(&cuMemGetInfo)>(unhooked_symbol("cuMemGetInfo_v2"))(&free, &total));
  return free;
}

// Delegating makes the destructor run if an allocation fails half way.
Blocks::Blocks(Kind kind, std::size_t count, std::size_t size) : Blocks(kind, size) {
  while (blocks_.size() < count) blocks_.push_back(allocate(kind, size));
}

Blocks::~Blocks() {
  for (void* block : blocks_) SUCCEEDS(release(kind_, block));
  if (kind_ == Kind::async) SUCCEEDS(cudaStreamSynchronize(nullptr));
}

void Blocks::mark() const {
  int mark = 0;
  for (void* block : blocks_) MUST(cudaMemsetAsync(block, ++mark % 200, size_, nullptr));
  MUST(cudaStreamSynchronize(nullptr));
}

void Blocks::check_marks() const {
  int mark = 0;
  int damaged = 0;
  for (void* block : blocks_) damaged += contents(block, size_) == ++mark % 200 ? 0 : 1;
  CAPTURE(kind_, size_);
  CHECK(damaged == 0);
}

void check_new_blocks_work(Kind kind, std::size_t size) {
  const Blocks blocks(kind, 3, size);
  blocks.mark();
  blocks.check_marks();
}

}  // namespace conformance
