// Two processes pass GPU buffers through a library, first fresh ones of changing size and then one
// again and again. The receiver prints how many were wrong, and the microseconds for a message.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

#include "must.hpp"

// A link's `send` and `receive` return once the buffer may be used again.
template <typename Link>
class Exchange {
 public:
  Exchange(Link& link, bool is_sender) : link_{link}, is_sender_{is_sender} {}

  void run() {
    MUST(cudaMallocHost(&copy_, largest));
    const double fresh = median_time(40, [&] {
      const size_t bytes = sizes_(random_);
      void* buffer = nullptr;
      MUST(cudaMalloc(&buffer, bytes));
      pass(buffer, bytes);
      MUST(cudaFree(buffer));
    });
    void* kept = nullptr;
    MUST(cudaMalloc(&kept, mebibyte));
    const double reused = median_time(200, [&] { pass(kept, mebibyte); });
    if (is_sender_) return;
    std::printf("RESULT {\"wrong\": %d, \"fresh\": %.1f, \"reused\": %.1f}\n", wrong_, fresh,
                reused);
    std::fflush(stdout);
  }

 private:
  static constexpr size_t mebibyte = 1 << 20;
  static constexpr size_t largest = 16 * mebibyte;

  // The first turn checks every byte, and isn't timed. The others check the last bytes.
  template <typename Step>
  double median_time(int steps, const Step& step) {
    constexpr int turns = 9;
    std::vector<double> times;
    for (int turn = 0; turn <= turns; ++turn) {
      checked_bytes_ = turn == 0 ? largest : 64;
      const auto start = std::chrono::steady_clock::now();
      for (int count = 0; count < steps; ++count) step();
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - start;
      if (turn != 0) times.push_back(time.count() / steps);
    }
    std::sort(times.begin(), times.end());
    return times[turns / 2];
  }

  void pass(void* buffer, size_t bytes) {
    const auto mark = static_cast<unsigned char>(1 + messages_++ % 251);
    if (is_sender_) {
      MUST(cudaMemset(buffer, mark, bytes));
      MUST(cudaDeviceSynchronize());
      return link_.send(buffer, bytes);
    }
    link_.receive(buffer, bytes);
    const size_t checked = std::min(bytes, checked_bytes_);
    MUST(cudaMemcpy(copy_, static_cast<char*>(buffer) + bytes - checked, checked,
                    cudaMemcpyDefault));
    const auto* seen = static_cast<unsigned char*>(copy_);
    wrong_ += std::all_of(seen, seen + checked, [&](auto byte) { return byte == mark; }) ? 0 : 1;
  }

  Link& link_;
  bool is_sender_;
  std::mt19937 random_{1};
  std::uniform_int_distribution<size_t> sizes_{mebibyte / 16, largest};
  void* copy_ = nullptr;
  size_t checked_bytes_ = 0;
  int messages_ = 0;
  int wrong_ = 0;
};
