#include "shim/process/housekeeper.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <thread>
#include <utility>

#include "allocator/base/timed_wait.hpp"
#include "shim/platform/quiet_thread.hpp"
#include "shim/platform/signal_handler.hpp"
#include "shim/platform/stopwatch.hpp"

namespace cudapool {
namespace {

void raise_flag(std::atomic<int>& flag) {
  flag.store(1);
  syscall(SYS_futex, &flag, FUTEX_WAKE_PRIVATE, std::numeric_limits<int>::max());
}

// Unlike a condition variable, a futex may be used in a signal handler.
bool wait_for_flag(std::atomic<int>& flag, std::chrono::nanoseconds longest) {
  const auto deadline = std::chrono::steady_clock::now() + longest;
  for (auto left = longest; flag.load() == 0 && left.count() > 0;
       left = deadline - std::chrono::steady_clock::now()) {
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    syscall(SYS_futex, &flag, FUTEX_WAIT_PRIVATE, 0, &timeout);
  }
  return flag.load() != 0;
}

}  // namespace

bool Housekeeper::start(std::chrono::milliseconds period, std::function<void()> chores,
                        std::function<void()> last_errand) noexcept {
  last_errand_ = std::move(last_errand);
  period_ = period;
  chores_ = std::move(chores);
  at_work_.store(true);  // a thread takes locks as it starts
  const std::optional<pthread_t> thread = start_quiet_thread(&Housekeeper::run, this);
  if (!thread) {
    at_work_.store(false);
    return false;
  }
  pthread_getcpuclockid(*thread, &cpu_clock_);
  pthread_detach(*thread);
  owner_.store(getpid());
  return true;
}

void* Housekeeper::run(void* self) noexcept {
  auto& housekeeper = *static_cast<Housekeeper*>(self);
  pthread_setname_np(pthread_self(), "cudapool");
  housekeeper.at_work_.store(false);
  // The first pauses are short, so that a program that dies young leaves recent figures.
  for (std::chrono::milliseconds pause{5}; !wait_for_flag(housekeeper.errand_due_, pause);
       pause = std::min(2 * pause, housekeeper.period_)) {
    housekeeper.at_work_.store(true);
    if (!housekeeper.stopped_.load() && housekeeper.forks_.load() == 0) housekeeper.chores_();
    housekeeper.at_work_.store(false);
  }
  housekeeper.last_errand_();
  housekeeper.errand_done_.store(true);
  return nullptr;
}

bool Housekeeper::is_running() const noexcept { return owner_.load() == getpid(); }

// The thread may need a lock of the heap or the driver that the caller held when a signal
// interrupted it. It then uses no CPU time, which tells it from one that is reading symbols.
template <typename Condition>
void Housekeeper::wait_for_thread(const Condition& condition) noexcept {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds longest_wait{2};
  constexpr int longest_stall_ms = 250;
  if (condition()) return;
  const bool may_be_locked_out = may_be_in_signal_handler();
  const Clock::time_point deadline = Clock::now() + longest_wait;
  std::int64_t worked = 0;
  for (int stalled_ms = 0; !condition() && Clock::now() < deadline; ++stalled_ms) {
    const std::int64_t before = std::exchange(worked, nanoseconds_on(cpu_clock_));
    if (worked != before) stalled_ms = 0;
    if (may_be_locked_out && (stalled_ms == longest_stall_ms || worked == stuck_at_.load())) {
      return stuck_at_.store(worked);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

bool Housekeeper::send_on_last_errand() noexcept {
  if (!is_running()) return true;
  raise_flag(errand_due_);
  wait_for_thread([this] { return errand_done_.load(); });
  return errand_done_.load();
}

// Chores may be waiting for this thread, or for the GPU.
void Housekeeper::pause() noexcept {
  constexpr std::chrono::seconds longest_wait{1};
  forks_.fetch_add(1);
  wait_until([this] { return !at_work_.load(); }, longest_wait);
}

void Housekeeper::stop() noexcept {
  dismiss();
  wait_for_thread([this] { return !at_work_.load(); });
}

}  // namespace cudapool
