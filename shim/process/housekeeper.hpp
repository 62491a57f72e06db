// The thread that does the library's chores.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>

namespace cudapool {

class Housekeeper {
 public:
  // Runs `chores` once a period, with every signal blocked. False if no thread can be had.
  bool start(std::chrono::milliseconds period, std::function<void()> chores,
             std::function<void()> last_errand) noexcept;
  [[nodiscard]] bool is_running() const noexcept;
  // Runs no more chores.
  void dismiss() noexcept { stopped_.store(true); }
  // Lets chores under way end, for a short while, and runs no more.
  void stop() noexcept;
  // These two bracket a fork. A child would find the loader's lock held for good, if chores held
  // it.
  void pause() noexcept;
  void resume() noexcept { forks_.fetch_sub(1); }
  // Has the thread run `last_errand`, even after stop(), and waits a short while for it. False if
  // that was in vain. Safe in a signal handler, and does nothing in a child of vfork.
  bool send_on_last_errand() noexcept;

 private:
  static void* run(void* self) noexcept;
  template <typename Condition>
  void wait_for_thread(const Condition& condition) noexcept;

  std::chrono::milliseconds period_{};
  clockid_t cpu_clock_{};
  std::function<void()> chores_;
  std::function<void()> last_errand_;
  std::atomic<pid_t> owner_{0};
  std::atomic<int> errand_due_{0};  // a futex word, 0 or 1
  std::atomic<bool> errand_done_{false};
  std::atomic<std::int64_t> stuck_at_{-1};  // the thread's CPU time when it was last given up on
  std::atomic<bool> stopped_{false};
  std::atomic<int> forks_{0};
  std::atomic<bool> at_work_{false};
};

}  // namespace cudapool
