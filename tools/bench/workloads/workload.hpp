#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tools/bench/allocators/allocator.hpp"
#include "tools/bench/timing/sampling.hpp"

namespace cudapool::bench {

// Made on demand, since each stream may add to the cost of a synchronisation, and kept for the
// life of the process, since RMM and CUB remember their handles.
class Streams {
 public:
  std::vector<cudaStream_t> first(std::size_t count) {
    while (streams_.size() < count) {
      check(cudaStreamCreateWithFlags(&streams_.emplace_back(), cudaStreamNonBlocking),
            "cudaStreamCreateWithFlags");
    }
    return {streams_.begin(), streams_.begin() + static_cast<std::ptrdiff_t>(count)};
  }

  cudaStream_t one() { return first(1).front(); }

 private:
  std::vector<cudaStream_t> streams_;
};

// One workload on one allocator. The parameters come from runner/catalogue.py.
struct Cell {
  Allocator& allocator;
  Streams& streams;
  double budget;  // seconds of sampling
  std::map<std::string, std::string> parameters;

  const std::string& text(const std::string& name) const {
    const auto found = parameters.find(name);
    if (found == parameters.end()) throw std::runtime_error("missing parameter " + name);
    return found->second;
  }

  std::size_t number(const std::string& name) const { return std::stoull(text(name)); }

  // Whole words, log-uniform from `smallest` to `largest`; the same for the same seed.
  std::vector<std::size_t> sizes(std::size_t count, std::uint64_t seed) const {
    const auto smallest = static_cast<double>(number("smallest"));
    const double octaves = std::log2(static_cast<double>(number("largest")) / smallest);
    std::mt19937_64 random(seed);
    std::vector<std::size_t> drawn(count);
    for (auto& bytes : drawn) {
      const double fraction = static_cast<double>(random() >> 11) * 0x1p-53;
      bytes = static_cast<std::size_t>(smallest * std::exp2(octaves * fraction)) / 4 * 4;
    }
    return drawn;
  }
};

struct Measurement {
  Samples times;
  Samples tails = {};    // the 99th percentile of frame time in each run
  bool partial = false;  // too slow to finish: the times cover only the part that was done
};

inline void synchronize() { check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

// Seconds to allocate a block, write all of it with a kernel, free it and wait for the stream.
Measurement step(const Cell& cell);

// Allocation alone: seconds to allocate and free one block.
Measurement idle_sync(const Cell& cell);
Measurement pair(const Cell& cell);
Measurement pinned_pair(const Cell& cell);
Measurement churn(const Cell& cell);
Measurement handoff(const Cell& cell);
Measurement replay(const Cell& cell);

// With kernels: seconds for the whole job.
Measurement pipeline(const Cell& cell);
Measurement interleaved(const Cell& cell);
Measurement staging(const Cell& cell);
Measurement video(const Cell& cell);
Measurement managed(const Cell& cell);

}  // namespace cudapool::bench
