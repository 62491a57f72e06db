// The library's one thread.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>

namespace cudapool {

class Housekeeper {
 public:
  // Runs `chores` once a period, with every signal blocked. False if no thread can be had.
  bool start(std::chrono::milliseconds period, std::function<void()> chores,
             std::function<void()> last_errand) noexcept;
  // Lets chores under way end, for a short while, and runs no more.
  void stop() noexcept;
  // Has the thread run `last_errand`, even after stop(), and waits a short while for it. Safe in a
  // signal handler, and does nothing in a child of vfork.
  void send_on_last_errand() noexcept;

 private:
  static void* run(void* self) noexcept;

  std::chrono::milliseconds period_{};
  std::function<void()> chores_;
  std::function<void()> last_errand_;
  std::atomic<pid_t> owner_{0};
  // Futex words, 0 or 1.
  std::atomic<int> errand_due_{0};
  std::atomic<int> errand_done_{0};
  std::atomic<bool> stopped_{false};
  std::atomic<bool> at_work_{false};
};

}  // namespace cudapool
