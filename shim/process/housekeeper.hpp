// The library's one thread.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace cudapool {

class Housekeeper {
 public:
  // Runs `chores` once a period, with every signal blocked. False if no thread can be had.
  bool start(std::chrono::milliseconds period, std::function<void()> chores) noexcept;
  // Lets chores under way end, for a short while, and runs no more.
  void stop() noexcept;

 private:
  static void* run(void* self) noexcept;

  std::chrono::milliseconds period_{};
  std::function<void()> chores_;
  std::atomic<bool> stopped_{false};
  std::atomic<bool> at_work_{false};
};

}  // namespace cudapool
