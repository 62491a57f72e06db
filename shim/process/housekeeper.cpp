#include "shim/process/housekeeper.hpp"

#include <pthread.h>

#include <csignal>
#include <thread>

namespace cudapool {

bool Housekeeper::start(std::chrono::milliseconds period, std::function<void()> chores) noexcept {
  period_ = period;
  chores_ = std::move(chores);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, &Housekeeper::run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (started) pthread_detach(thread);
  return started;
}

void* Housekeeper::run(void* self) noexcept {
  auto& housekeeper = *static_cast<Housekeeper*>(self);
  pthread_setname_np(pthread_self(), "cudapool");
  while (!housekeeper.stopped_.load()) {
    std::this_thread::sleep_for(housekeeper.period_);
    housekeeper.at_work_.store(true);
    if (!housekeeper.stopped_.load()) housekeeper.chores_();
    housekeeper.at_work_.store(false);
  }
  return nullptr;
}

void Housekeeper::stop() noexcept {
  constexpr int patience_ms = 2000;
  stopped_.store(true);
  for (int waited = 0; waited < patience_ms && at_work_.load(); ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

}  // namespace cudapool
