#pragma once

#include <chrono>
#include <thread>

namespace cudapool {

// For a wait on another thread that may itself be stuck. False if the time ran out.
template <typename Condition>
bool wait_until(const Condition& condition, std::chrono::nanoseconds longest) {
  constexpr std::chrono::microseconds pause{50};
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + longest;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(pause);
    if (condition()) return true;
  }
  return false;
}

}  // namespace cudapool
