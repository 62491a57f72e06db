// The simulated GPU runs no kernels, so here the sums are done on the host.
#include <algorithm>
#include <numeric>
#include <vector>

#include "tools/demo/stages.hpp"

namespace demo {

void find_edges(const std::uint8_t* picture, int width, int height, std::uint32_t* strengths) {
  const int count = width * height;
  std::vector<std::uint8_t> pixels(count);
  std::vector<std::uint32_t> found(count);
  check(cudaMemcpy(pixels.data(), picture, count, cudaMemcpyDeviceToHost));
  for (int i = 0; i < count; ++i) found[i] = edge_strength(pixels.data(), width, height, i);
  check(cudaMemcpy(strengths, found.data(), count * sizeof *strengths, cudaMemcpyHostToDevice));
}

std::uint64_t sum_strongest(std::uint32_t* strengths, std::size_t count, std::size_t strongest) {
  // Thrust's sort takes a second buffer of this size for each call.
  const std::size_t bytes = count * sizeof *strengths;
  void* scratch = nullptr;
  check(cudaMalloc(&scratch, bytes));
  check(cudaMemcpy(scratch, strengths, bytes, cudaMemcpyDeviceToDevice));
  std::vector<std::uint32_t> values(count);
  check(cudaMemcpy(values.data(), scratch, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(scratch));

  const auto first = values.end() - static_cast<std::ptrdiff_t>(strongest);
  std::nth_element(values.begin(), first, values.end());
  return std::accumulate(first, values.end(), std::uint64_t{0});
}

}  // namespace demo
