// A copy or memset that leaves its block is refused, and changes nothing.
#include <functional>

#include "test/conformance/rig/contexts.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

constexpr std::size_t block_bytes = 64 * KiB;
constexpr std::size_t row_bytes = 256;

// Each form touches `bytes` from the start of `block`, and `other` is long enough.
struct Form {
  const char* name;
  std::function<int(void* block, void* other, std::size_t bytes)> call;
};

CUDA_MEMCPY3D volume(void* to, void* from, std::size_t bytes) {
  CUDA_MEMCPY3D copy{};
  copy.dstMemoryType = copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.dstDevice = address(to);
  copy.srcDevice = address(from);
  copy.WidthInBytes = copy.dstPitch = copy.srcPitch = row_bytes;
  copy.Height = copy.dstHeight = copy.srcHeight = 1;
  copy.Depth = bytes / row_bytes;
  return copy;
}

std::vector<Form> forms() {
  constexpr auto any = cudaMemcpyDefault;
  constexpr std::size_t row = row_bytes;
  using Size = std::size_t;
  return {
      {"memset", [](void* b, void*, Size n) { return cudaMemset(b, 9, n); }},
      {"async memset", [](void* b, void*, Size n) { return cudaMemsetAsync(b, 9, n); }},
      {"memset of words", [](void* b, void*, Size n) { return cuMemsetD32(address(b), 9, n / 4); }},
      {"2D memset", [](void* b, void*, Size n) { return cudaMemset2D(b, row, 9, row, n / row); }},
      {"copy to", [](void* b, void* o, Size n) { return cudaMemcpy(b, o, n, any); }},
      {"copy from", [](void* b, void* o, Size n) { return cudaMemcpy(o, b, n, any); }},
      {"async copy", [](void* b, void* o, Size n) { return cudaMemcpyAsync(b, o, n, any); }},
      {"driver's copy",
       [](void* b, void* o, Size n) { return cuMemcpy(address(o), address(b), n); }},
      {"2D copy",
       [](void* b, void* o, Size n) { return cudaMemcpy2D(b, row, o, row, row, n / row, any); }},
      {"3D copy",
       [](void* b, void* o, Size n) {
         const CUDA_MEMCPY3D copy = volume(b, o, n);
         return cuMemcpy3D(&copy);
       }},
  };
}

class Graph {
 public:
  Graph() { MUST(cuGraphCreate(&graph_, 0)); }
  ~Graph() { cuGraphDestroy(graph_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  operator CUgraph() const { return graph_; }

 private:
  CUgraph graph_ = nullptr;
};

CUDA_MEMSET_NODE_PARAMS memset_of(void* block, std::size_t bytes) {
  return {address(block), 0, 9, 1, bytes, 1};
}

}  // namespace

GPU_CASE("a copy or memset that is too long is refused in every form", "[bounds]") {
  const Kind kind = GENERATE(Kind::plain, Kind::async, Kind::pinned);
  const Blocks blocks(kind, 3, block_bytes);
  const Blocks other(Kind::plain, 1, 2 * block_bytes);
  for (const Form& form : forms()) {
    CAPTURE(kind, form.name);
    SUCCEEDS(form.call(blocks[1], other[0], block_bytes));
    blocks.mark();
    other.mark();
    CHECK(form.call(blocks[1], other[0], block_bytes + row_bytes) == cudaErrorInvalidValue);
    cudaGetLastError();
    blocks.check_marks();
    other.check_marks();
  }
}

GPU_CASE("a block ends at the byte that was asked for", "[bounds]") {
  const Blocks blocks(Kind::plain, 2, 4);
  std::vector<char> fields(736, 5);
  REFUSED(cudaMemcpy(fields.data(), blocks[0], fields.size(), cudaMemcpyDeviceToHost),
          cudaErrorInvalidValue);
  CHECK(fields == std::vector<char>(736, 5));
  REFUSED(cudaMemset(blocks[0], 0, 5), cudaErrorInvalidValue);
  REFUSED(cudaMemset(inside(blocks[0], 3), 0, 2), cudaErrorInvalidValue);
  REFUSED(cudaMemset(inside(blocks[0], 4), 0, 1), cudaErrorInvalidValue);
  SUCCEEDS(cudaMemset(inside(blocks[0], 3), 0, 1));
}

GPU_CASE("a freed block can't be copied or set", "[bounds]") {
  const Blocks neighbours(Kind::plain, 2, block_bytes);
  for (const std::size_t size : {block_bytes, 4 * MiB}) {
    CAPTURE(size);
    void* freed = allocate(Kind::plain, size);
    MUST(cudaFree(freed));
    int word = 5;
    REFUSED(cudaMemset(freed, 0, sizeof word), cudaErrorInvalidValue);
    CHECK(cuMemcpyDtoH(&word, address(freed), sizeof word) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemcpyHtoD(address(freed), &word, sizeof word) == CUDA_ERROR_INVALID_VALUE);
    CHECK(word == 5);
  }
}

GPU_CASE("a graph takes no copy or memset that is too long", "[bounds]") {
  const Blocks blocks(Kind::plain, 3, block_bytes);
  const Blocks other(Kind::plain, 1, 2 * block_bytes);
  const Graph graph;
  CUgraphNode node = nullptr;
  const CUDA_MEMCPY3D copy = volume(blocks[1], other[0], block_bytes + row_bytes);
  CHECK(cuGraphAddMemcpyNode(&node, graph, nullptr, 0, &copy, current_context()) ==
        CUDA_ERROR_INVALID_VALUE);
  const auto too_long = memset_of(blocks[1], block_bytes + 4);
  const auto fitting = memset_of(blocks[1], block_bytes);
  CHECK(cuGraphAddMemsetNode(&node, graph, nullptr, 0, &too_long, current_context()) ==
        CUDA_ERROR_INVALID_VALUE);
  MUST(cuGraphAddMemsetNode(&node, graph, nullptr, 0, &fitting, current_context()));
  CHECK(cuGraphMemsetNodeSetParams(node, &too_long) == CUDA_ERROR_INVALID_VALUE);
}

GPU_CASE("a graph can't be instantiated once its block is freed", "[bounds]") {
  const Blocks neighbours(Kind::plain, 2, block_bytes);
  void* block = allocate(Kind::plain, block_bytes);
  const Graph graph;
  CUgraphNode node = nullptr;
  const auto set = memset_of(block, block_bytes);
  MUST(cuGraphAddMemsetNode(&node, graph, nullptr, 0, &set, current_context()));
  MUST(cudaFree(block));
  CUgraphExec runnable = nullptr;
  CHECK(cuGraphInstantiateWithFlags(&runnable, graph, 0) == CUDA_ERROR_INVALID_VALUE);
}

GPU_CASE("a capture refuses a copy that is too long at once, and a memset later", "[bounds]") {
  const Blocks blocks(Kind::plain, 3, block_bytes);
  const Stream stream;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  REFUSED(cudaMemcpyAsync(blocks[0], blocks[1], block_bytes + 4, cudaMemcpyDefault, stream),
          cudaErrorInvalidValue);
  SUCCEEDS(cudaMemsetAsync(blocks[1], 9, block_bytes + 4, stream));
  cudaGraph_t graph = nullptr;
  MUST(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t runnable = nullptr;
  REFUSED(cudaGraphInstantiateWithFlags(&runnable, graph, 0), cudaErrorInvalidValue);
  SUCCEEDS(cudaGraphDestroy(graph));
}

}  // namespace conformance
