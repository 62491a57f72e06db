#include "shim/process/housekeeper.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <thread>

namespace cudapool {
namespace {

constexpr std::chrono::milliseconds housekeeper_patience{2000};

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
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, &Housekeeper::run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  pthread_detach(thread);
  owner_.store(getpid());
  return true;
}

void* Housekeeper::run(void* self) noexcept {
  auto& housekeeper = *static_cast<Housekeeper*>(self);
  pthread_setname_np(pthread_self(), "cudapool");
  // The first pauses are short, so that a program that dies young leaves recent figures.
  for (std::chrono::milliseconds pause{5}; !wait_for_flag(housekeeper.errand_due_, pause);
       pause = std::min(2 * pause, housekeeper.period_)) {
    housekeeper.at_work_.store(true);
    if (!housekeeper.stopped_.load()) housekeeper.chores_();
    housekeeper.at_work_.store(false);
  }
  housekeeper.last_errand_();
  raise_flag(housekeeper.errand_done_);
  return nullptr;
}

void Housekeeper::send_on_last_errand() noexcept {
  if (owner_.load() != getpid()) return;
  raise_flag(errand_due_);
  // The errand may need a lock that the caller held when a signal interrupted it.
  wait_for_flag(errand_done_, housekeeper_patience);
}

void Housekeeper::stop() noexcept {
  stopped_.store(true);
  for (int waited = 0; waited < housekeeper_patience.count() && at_work_.load(); ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

}  // namespace cudapool
