#pragma once

#include <pthread.h>

#include <csignal>
#include <optional>

namespace cudapool {

// A thread with every signal blocked, which the caller is to detach. Nothing if none can be had.
inline std::optional<pthread_t> start_quiet_thread(void* (*run)(void*), void* argument) noexcept {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started ? std::optional{thread} : std::nullopt;
}

}  // namespace cudapool
