// One managed block at a time, which the host and the GPU touch in a given order.
#include <numeric>

#include "tools/bench/workloads/checksum.hpp"

namespace cudapool::bench {
namespace {

void wait_for(cudaStream_t stream) {
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

// `who` writes the block, may increment it, and reads it: 'h' is the host and 'g' the GPU.
void touch(std::string_view who, Block block, Checksum& checksum, cudaStream_t stream) {
  Plane plane = words_of(block, static_cast<std::uint32_t>(block.bytes));
  if (who.front() == 'h') {
    wait_for(stream);  // a stream-ordered block is not the host's before that
    std::iota(plane.words, plane.words + plane.width, plane.first);
  } else {
    plane = checksum.fill(block, stream);
  }
  if (who.size() == 3) plane = Checksum::increment(plane, block, stream);
  if (who.back() == 'g') return checksum.add(plane, stream);
  wait_for(stream);
  check_on_host(plane, "managed");
}

}  // namespace

// The blocks take turns with the orders in `touches`, which has commas between them.
Measurement managed(const Cell& cell) {
  const auto sizes = cell.sizes(cell.number("blocks"), 0);
  std::vector<std::string> orders(1);
  for (const char letter : cell.text("touches")) {
    letter == ',' ? void(orders.emplace_back()) : orders.back().push_back(letter);
  }
  cudaStream_t stream = cell.streams.one();
  Checksum checksum;
  const auto job = [&] {
    for (std::size_t item = 0; item < sizes.size(); ++item) {
      const Block block = cell.allocator.allocate(sizes[item], stream);
      touch(orders[item % orders.size()], block, checksum, stream);
      cell.allocator.free(block, stream);
    }
  };
  return {sample_jobs(cell.budget, [&] { return checksum.time(job); })};
}

}  // namespace cudapool::bench
