#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace cudapool::bench {

using Samples = std::vector<double>;  // seconds

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Time for one operation, taken over batches so long that reading the clock costs nothing.
// The first `warm_up` operations aren't counted; a slow allocator is given fewer.
Samples sample_batches(double budget, std::size_t warm_up,
                       const std::function<void(std::size_t count)>& operate);

// The times that `job` returns, from runs after it has warmed up. There is at least one.
Samples sample_jobs(double budget, const std::function<double()>& job);

// In this process, with those that warmed up.
inline std::size_t jobs_run = 0;

}  // namespace cudapool::bench
