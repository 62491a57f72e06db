// Calls CallStacks::capture_python and python_is_ending, as a framework's hook does.
#include <chrono>

#include "shim/observe/stacks.hpp"
#include "test/python/probe.hpp"

namespace {

using cudapool::SiteId;

thread_local int locks_taken = 0;

// Never destroyed, since daemon threads call in until the end.
cudapool::CallStacks& probed_stacks(bool frameworks = true) {
  static auto* const stacks = [&] {
    cudapool::Options options;
    options.frameworks = frameworks;
    return new cudapool::CallStacks{options};
  }();
  return *stacks;
}

}  // namespace

extern "C" {

int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks_taken;
  return __real_pthread_mutex_lock(mutex);
}

void probe_turn_off() { probed_stacks(false); }

int probe_site(unsigned* site) {
  const int before = locks_taken;
  *site = static_cast<unsigned>(probed_stacks().capture_python());
  return locks_taken - before;
}

const char* probe_frames(unsigned site) {
  thread_local std::string text;
  text.clear();
  for (const cudapool::Frame& frame : probed_stacks().describe(SiteId{site}).frames) {
    text += frame.function + '\t' + frame.file + '\t' + std::to_string(frame.line) + '\n';
  }
  return text.c_str();
}

bool probe_is_ending() { return cudapool::python_is_ending(); }

double probe_nanoseconds(long calls) {
  cudapool::CallStacks& stacks = probed_stacks();
  const auto start = std::chrono::steady_clock::now();
  for (long call = 0; call < calls; ++call) stacks.capture_python();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(calls);
}
}
