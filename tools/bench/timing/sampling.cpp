#include "tools/bench/timing/sampling.hpp"

#include <algorithm>

namespace cudapool::bench {
namespace {

constexpr std::size_t fewest_samples = 3;
constexpr double batches_in_budget = 12;
constexpr double patience = 3;  // in budgets: how long a phase may take to reach its count

// Runs `step` for `least` seconds, and on until `enough` or until patience runs out.
template <class Step, class Enough>
void run_phase(double least, double budget, Step step, Enough enough) {
  const Stopwatch phase;
  do {
    step();
  } while (phase.seconds() < (enough() ? least : patience * budget));
}

// Warms up until `warm`, then gathers what `sample` returns.
template <class Sample, class Warm>
Samples gather(double budget, Sample sample, Warm warm) {
  run_phase(budget / 5, budget, sample, warm);
  Samples samples;
  run_phase(
      budget, budget, [&] { samples.push_back(sample()); },
      [&] { return samples.size() >= fewest_samples; });
  return samples;
}

}  // namespace

Samples sample_batches(double budget, std::size_t warm_up,
                       const std::function<void(std::size_t)>& operate) {
  operate(1);  // may set up a pool, which must not use up the time for warming up
  std::size_t batch = 1;
  std::size_t done = 0;
  const auto sample = [&] {
    const Stopwatch watch;
    operate(batch);
    const auto count = static_cast<double>(batch);
    const double each = watch.seconds() / count;
    done += batch;
    // The size moves by steps, so that one lucky or unlucky batch doesn't set the next.
    const double wanted = budget / batches_in_budget / each;
    batch = static_cast<std::size_t>(std::clamp(wanted, std::max(count / 2, 1.0), count * 4));
    return each;
  };
  return gather(budget, sample, [&] { return done >= warm_up; });
}

Samples sample_jobs(double budget, const std::function<double()>& job) {
  std::size_t done = 0;
  const auto sample = [&] {
    ++done;
    ++jobs_run;
    return job();
  };
  return gather(budget, sample, [&] { return done >= fewest_samples; });
}

}  // namespace cudapool::bench
