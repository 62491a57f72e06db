// Where the program's time in the library goes. A precise clock costs as much as an allocation,
// so the frequent paths estimate.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace cudapool {

inline std::int64_t nanoseconds_on(clockid_t clock) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * std::int64_t{1'000'000'000} + now.tv_nsec;
}

inline std::chrono::nanoseconds thread_cpu_time() noexcept {
  return std::chrono::nanoseconds{nanoseconds_on(CLOCK_THREAD_CPUTIME_ID)};
}

class TimeSum {
 public:
  void add(std::int64_t nanoseconds) noexcept {
    if (nanoseconds > 0) sum_.fetch_add(nanoseconds, std::memory_order_relaxed);
  }
  [[nodiscard]] double seconds() const {
    return static_cast<double>(sum_.load(std::memory_order_relaxed)) * 1e-9;
  }

 private:
  alignas(64) std::atomic<std::int64_t> sum_{0};
};

// Times a scope. The coarse clock's ticks fall into a scope in proportion to its length, so over
// many scopes their sum is right, rare long ones included.
class Stopwatch {
 public:
  explicit Stopwatch(TimeSum& sum) noexcept : sum_{sum} {
    constexpr unsigned precise_scopes = 1024;
    [[gnu::tls_model("initial-exec")]] static constinit thread_local unsigned scopes = 0;
    if (scopes < precise_scopes) {
      ++scopes;
      clock_ = CLOCK_MONOTONIC;
    }
    start_ = nanoseconds_on(clock_);
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { sum_.add(nanoseconds_on(clock_) - start_); }

 private:
  TimeSum& sum_;
  clockid_t clock_ = CLOCK_MONOTONIC_COARSE;
  std::int64_t start_ = 0;
};

// Times one in many scopes that take about the same short time.
class SampledStopwatch {
 public:
  explicit SampledStopwatch(TimeSum& sum) noexcept : sum_{sum} {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local unsigned until_sample = period;
    if (--until_sample == 0) [[unlikely]] {
      until_sample = period;
      start_ = nanoseconds_on(CLOCK_MONOTONIC);
    }
  }
  SampledStopwatch(const SampledStopwatch&) = delete;
  SampledStopwatch& operator=(const SampledStopwatch&) = delete;
  ~SampledStopwatch() {
    if (start_ != 0) [[unlikely]] {
      add_sample();
    }
  }

 private:
  static constexpr unsigned period = 251;  // prime, so that it doesn't lock on to a loop

  [[gnu::noinline]] void add_sample() noexcept {
    // A longer sample was interrupted, and doesn't stand for the others.
    constexpr std::int64_t longest_ns = 20'000;
    const std::int64_t end = nanoseconds_on(CLOCK_MONOTONIC);
    const std::int64_t clock_cost = nanoseconds_on(CLOCK_MONOTONIC) - end;
    sum_.add(std::min(end - start_ - clock_cost, longest_ns) * period);
  }

  TimeSum& sum_;
  std::int64_t start_ = 0;
};

}  // namespace cudapool
